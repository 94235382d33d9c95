"""The files of a source: listing them, unpacking archives, and matching names to images."""
