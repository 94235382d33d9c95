"""Finds copies of a picture among small gray thumbnails: describe, search, align, group."""
