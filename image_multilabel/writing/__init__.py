"""From a Plan to a stored version."""
