"""What every label format is read into."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from image_multilabel import limits, storage
from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError
from image_multilabel.settings import Settings, toml_value
from image_multilabel.source.files import text
from image_multilabel.source.files.matching import ImageIndex
from image_multilabel.source.files.tree import Tree, ending


class Row(NamedTuple):
    image: str | int
    """A cell that names an image, or the image's number."""
    labels: Labels[str] | Problem | None
    """A Problem if the row is bad; None if it gives only a split, or is a copy to pass over."""
    line: int | None = None
    split: str | None = None
    fields: tuple[str, ...] = ()
    group: str = ""


@dataclass(frozen=True, eq=False)
class Labelling:
    """What one label file says."""

    file: str
    """Empty if the labels are in the images' own paths."""
    rows: Iterable[Row]
    finding: str
    split: str | None = None
    classes: tuple[str, ...] = ()
    """The classes it has a say on, in its own order. Empty if it has a say on any."""
    rows_add_up: bool = False
    """Whether an image has one row for each label."""
    has_labels: bool = True


@dataclass
class LabelFile:
    name: str
    path: str

    def read(self) -> bytes:
        try:
            if (data := storage.read(self.path, limits.FILE_BYTES)) is None:
                raise past_limit(self.name, f"{storage.size(self.path):,} bytes", limits.FILE_BYTES)
            return data
        except OSError as error:
            raise SourceError.of(
                "bad label file",
                self.name,
                f"it cannot be read: {error.strerror}",
                "Check that it is there and that you may read it.",
            ) from None

    def head(self) -> bytes:
        with storage.open_file(self.path) as file:
            return file.read(2**14)

    @cached_property
    def json(self) -> Any:
        """The content of a .json file, parsed once for all the formats that look at it."""
        if ending(self.name) != "json":
            return None
        data = self.read()
        content = data.decode(text.detect_encoding(data, self.name)).lstrip("\ufeff")
        try:
            return json.loads(content, object_hook=_without_outlines)
        except (ValueError, RecursionError) as error:
            if '"annotations"' not in content and not text.IMAGE_NAME.search(content):
                return None  # Some other tool's file.
            raise invalid_json(self.name, getattr(error, "lineno", None), error) from None


@dataclass(frozen=True)
class Context:
    """What a format may consult."""

    settings: Settings
    images: ImageIndex
    tree: Tree
    rename: dict[str, str] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)
    """The label files that were read, for their checksums."""
    warnings: list[Problem] = field(default_factory=list)

    @property
    def detecting(self) -> bool:
        """Whether the label files were found, rather than named by the user."""
        return not self.settings.labels.files

    @property
    def known_names(self) -> set[str]:
        """The labels that the settings mention."""
        return {*self.settings.labels.classes, *self.settings.labels.no_label, *self.rename}

    def file(self, pattern: str, key: str) -> LabelFile:
        name, path = min(self.tree.require(pattern, key).items())
        self.used[name] = path
        return LabelFile(name, path)


def setting(key: str, value: object, section: str = "labels") -> str:
    """The end of a remedy: the line to write."""
    return f"under [{section}] in dataset.toml: {key} = {toml_value(value)}"


def past_limit(file: str, amount: str, limit: int, line: int | None = None) -> SourceError:
    return SourceError.of(
        "past a limit",
        file,
        f"it has {amount}, past the limit of {limit:,}",
        "Check that this is the right file; if it is, divide it or leave out what is not labels.",
        line,
    )


def invalid_json(file: str, line: int | None, error: Exception) -> SourceError:
    cause = f"this is not valid JSON: {getattr(error, 'msg', 'it is too long or too deep')}"
    return SourceError.of("bad label file", file, cause, "Correct it, or export it again.", line)


def _without_outlines(item: dict[str, Any]) -> dict[str, Any]:
    """Drops, while parsing, what makes up nine tenths of a COCO file."""
    if "category_id" in item and "image_id" in item:
        item.pop("segmentation", None)
        item.pop("bbox", None)
    return item
