"""Bytes to a `Table`: file types, dialects and headers."""
