"""From a stored version, or any TFRecord, back to batches, examples and files."""
