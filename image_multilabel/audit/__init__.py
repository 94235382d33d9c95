"""Facts about a built version: near-duplicates, blank images and doubtful labels."""
