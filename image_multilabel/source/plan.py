"""What a build will store."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem

Value = str | int | float


class PlannedImage(NamedTuple):
    """An image that will be stored, with its labels and where they came from."""

    filename: str
    path: str
    split: str
    labels: Labels[int]
    fields: tuple[Value, ...]
    """The values of `Plan.field_types`."""
    group: str
    """Empty if the image is in no group."""
    origin: str
    """The file that gave the labels: a label file, or the image itself."""
    line: int | None

    def problem(self, kind: str, cause: str, remedy: str) -> Problem:
        """A problem with this image. `cause` continues a sentence that starts with its name."""
        subject = "it" if self.origin == self.filename else self.filename
        return Problem(kind, self.origin, self.line, f"{subject} {cause}", remedy, self.filename)


class Overview(NamedTuple):
    """How the labels were read, and the number of images in each class and split."""

    findings: list[str]
    positives: dict[str, int]
    splits: dict[str, int]


@dataclass(frozen=True)
class Plan:
    """The examples, classes and splits of a source, as known before any image is read."""

    examples: list[PlannedImage]
    """In order of filename."""
    class_names: tuple[str, ...]
    has_mask: bool
    field_types: dict[str, type[Value]]
    splits: tuple[str, ...]
    """Every split that the source speaks of, even if no example is left in it."""
    label_files: dict[str, str]
    """The path of each file that was read for labels, by name."""
    findings: list[str]
    problems: list[Problem]
    """The rows and images that are not in `examples`, and why."""
    warnings: list[Problem]

    def overview(self) -> Overview:
        kinds = Counter((example.split, example.labels.positive) for example in self.examples)
        splits = dict.fromkeys(self.splits, 0)
        positives = [0] * len(self.class_names)
        for (split, labels), images in kinds.items():
            splits[split] += images
            for label in labels:
                positives[label] += images
        return Overview(self.findings, dict(zip(self.class_names, positives, strict=True)), splits)
