"""A `TableSpec` to a `Labelling`: reads the cells, and reports those that are bad."""
