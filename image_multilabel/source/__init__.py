"""A folder in, a Plan out: the filename, labels and split of each example. No pixel is read."""
