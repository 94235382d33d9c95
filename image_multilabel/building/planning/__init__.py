"""The first stage: all that can be known of a source before its images are converted."""
