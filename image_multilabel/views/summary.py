"""What the views are handed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from image_multilabel.problems import Problem


class Split(NamedTuple):
    name: str
    examples: int
    size: int
    positives: list[int] | None
    """For each class. None in the split of unlabelled images."""


class Summary(NamedTuple):
    """A built version."""

    name: str
    version: str
    settings: dict[str, Any]
    class_names: list[str]
    splits: list[Split]
    image_shape: list[int | None]
    has_mask: bool
    file_format: str
    fingerprint: str
    cap: int | None
    warnings: list[str]
    skipped: list[Problem]

    @property
    def full_name(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def examples(self) -> int:
        return sum(split.examples for split in self.splits)

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    @property
    def labelled_splits(self) -> list[str]:
        return [split.name for split in self.splits if split.positives is not None]

    @property
    def positives(self) -> list[tuple[int, ...]]:
        """For each class, its positives in each labelled split."""
        return list(
            zip(*(s.positives for s in self.splits if s.positives is not None), strict=True)
        )


class Thumbnail(NamedTuple):
    pixels: NDArray[np.uint8]
    filename: str
    labels: Sequence[str]


class Details(NamedTuple):
    """What the report shows beyond the summary."""

    labels_per_image: dict[int, int]
    source_sizes: Counter[tuple[int, int]]
    paired_classes: list[int]
    co_occurrence: list[list[int]]
    examples: dict[int, list[Thumbnail]]
