"""A `Table` to a `TableSpec`. Every guess about what a column means is made here."""
