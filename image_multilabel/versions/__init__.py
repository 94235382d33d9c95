"""A built version on disk: what it holds, whether it is whole, and how it is copied."""
