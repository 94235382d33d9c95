"""A user's subclass of Builder: finding its file, and following the hooks that it overrides."""
