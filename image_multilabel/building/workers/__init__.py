"""The processes that do the image work, on this machine or on Beam, and the tasks they run."""
