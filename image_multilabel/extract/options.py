"""The flags that settle what `extract` cannot tell by itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    image_key: str | None = None
    label_key: str | None = None
    name_key: str | None = None
    label_kind: str | None = None
    """Either "ids" or "multi-hot"."""
    shape: tuple[int, ...] | None = None
    max_value: float | None = None
