"""Tables, in three steps: `read` makes a `Table`, `infer` a `TableSpec`, and `apply` the labels."""
