"""Which split each image is in: by name, or by `fractions` and splits.lock."""
