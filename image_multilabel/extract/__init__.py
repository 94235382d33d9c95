"""Turns records back into images and a labels.csv: a source that builds as it is."""
