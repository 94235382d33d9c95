"""The stored format: the record, its framing, the metadata and the manifest."""
