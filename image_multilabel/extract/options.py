"""The flags that settle what `extract` cannot tell by itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExtractOptions:
    image_key: str | None = None
    label_key: str | None = None
    """One field; or, with commas or wildcards, a field for each class."""
    name_key: str | None = None
    label_kind: str | None = None
    """One of "ids", "multi-hot", "names" and "places"."""
    label_separator: str | None = None
    shape: tuple[int, ...] | None = None
    max_value: float | None = None
