"""From what label files say to each image's classes: merging, renaming and indexing."""
