"""Tables of any file type and dialect, and what their columns mean."""
