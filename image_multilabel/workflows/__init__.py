"""Runs the stages of a build, a check or an audit in order, and prints what they find."""
