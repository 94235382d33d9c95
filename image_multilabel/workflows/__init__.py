"""Runs the stages of a build or a check in order, for every way in, and prints what they find."""
