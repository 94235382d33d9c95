"""What every label format is given, and what it returns."""

import bisect
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from image_multilabel import file_kinds, limits, storage
from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError
from image_multilabel.settings import Settings, toml_value
from image_multilabel.source import parsed_bytes
from image_multilabel.source.files import text
from image_multilabel.source.files.image_files import without_ending
from image_multilabel.source.files.matching import ImageIndex
from image_multilabel.source.files.tree import Tree, ending

EXPORT_AGAIN = "Correct it, or export the file again."
_HEAD_BYTES = 2**14


class LabelRow(NamedTuple):
    """What one row of a label file says about one image."""

    image: str | int
    """A cell that names an image, or the image's number."""
    labels: Labels[str] | Problem | None
    """A Problem if the row is bad; None if it gives only a split, or is a copy to pass over."""
    line: int | None = None
    split: str | None = None
    fields: tuple[str, ...] = ()
    group: str = ""


class LabelRows(NamedTuple):
    """Many `LabelRow`s, as one sequence for each of its fields."""

    images: Sequence[str] | Sequence[int]
    labels: Sequence[Labels[str] | Problem | None]
    lines: Sequence[int | None]
    splits: Sequence[str | None]
    fields: Sequence[tuple[str, ...]]
    groups: Sequence[str]

    @classmethod
    def of(cls, rows: Collection[LabelRow]) -> Self:
        return cls(*(list(map(itemgetter(place), rows)) for place in range(len(cls._fields))))

    def row(self, number: int) -> LabelRow:
        return LabelRow._make([column[number] for column in self])

    def followed_by(self, others: Self) -> Self:
        return type(self)(*([*first, *second] for first, second in zip(self, others, strict=True)))


@dataclass(frozen=True, eq=False)
class Labelling:
    """What one label file says."""

    file: str
    """Empty if the labels are in the images' own paths."""
    rows: LabelRows
    finding: str
    """How the file was understood, in words for the user."""
    split: str | None = None
    classes: tuple[str, ...] = ()
    """The classes that the file covers, in its own order. Empty if it may name any class."""
    rows_add_up: bool = False
    """Whether an image has one row for each label."""
    has_labels: bool = True
    row_files: Sequence[str] = ()
    """Where each image has a file of its own, each row's. The rows then give images by number."""


SettingLines = Mapping[str, Any]
"""Lines of dataset.toml by their dotted keys, such as {"labels.tags_column": "kind"}."""


class Question(NamedTuple):
    """Something that the source leaves open, and the lines that might settle it.

    Each answer is tried before it is shown, and `problem.remedy` is put after those that work.
    """

    problem: Problem
    answers: Sequence[SettingLines]


class UnsettledError(SourceError):
    """A question without whose answer the labels cannot be read."""

    def __init__(self, question: Question) -> None:
        super().__init__([question.problem])
        self.question = question


def ambiguous(
    file: str,
    cause: str,
    answers: Sequence[SettingLines],
    remedy: str = "",
    line: int | None = None,
) -> UnsettledError:
    return UnsettledError(Question(Problem("ambiguous labels", file, line, cause, remedy), answers))


class LabelsRead(NamedTuple):
    """The result of reading label files."""

    labellings: list[Labelling]
    files: Sequence["LabelFile"]
    """Every file that was used, lists of classes and splits included."""
    warnings: tuple[Problem | Question, ...] = ()
    pinned: SettingLines = MappingProxyType({})
    """The lines that would give this reading with no guess, for `init` to write."""

    @classmethod
    def combined(cls, *parts: Self) -> Self:
        return cls(
            [labelling for part in parts for labelling in part.labellings],
            [file for part in parts for file in part.files],
            tuple(warning for part in parts for warning in part.warnings),
            {key: value for part in parts for key, value in part.pinned.items()},
        )


@dataclass(eq=False)
class LabelFile:
    """A file that may hold labels, with its name in the source and its path."""

    name: str
    path: str
    encoding: str | None = None
    """`labels.encoding`."""
    named: bool = False
    """Whether `labels.files` names this very file, and not a folder or a glob with others."""
    guessed_encoding: Problem | None = None
    """The warning that `text` leaves, if it had to guess."""

    def text(self) -> str:
        content, self.guessed_encoding = text.decode(self.read(), self.name, self.encoding)
        return content

    def read(self) -> bytes:
        try:
            if (data := storage.read(self.path, limits.FILE_BYTES)) is None:
                raise past_limit(self.name, f"{storage.size(self.path):,} bytes", limits.FILE_BYTES)
            if data.startswith(file_kinds.LFS_POINTER):
                raise SourceError([lfs_pointer(self.name)])
            parsed_bytes.note(self.name, self.path, data)
            return data
        except OSError as error:
            raise SourceError.of(
                "bad label file",
                self.name,
                f"it cannot be read: {error.strerror}",
                "Check that it is there and that you may read it.",
            ) from None

    def head(self, size: int = _HEAD_BYTES) -> bytes:
        with storage.open_file(self.path) as file:
            return file.read(size)

    def beginning(self) -> str:
        """The ASCII at the start of the file, in any encoding: enough to look for a signature."""
        try:
            return self.head().replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")
        except OSError:
            return ""

    def first_lines(self) -> list[str]:
        """The whole, filled lines at the top. Unlike `beginning`, it keeps letters in UTF-8."""
        try:
            head = self.head()
        except OSError:
            return []
        lines = head.replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff").splitlines()
        whole = lines[:-1] if len(lines) > 1 and len(head) >= _HEAD_BYTES else lines
        return list(filter(None, map(str.strip, whole)))

    def is_lfs_pointer(self) -> bool:
        try:
            return self.head(len(file_kinds.LFS_POINTER)) == file_kinds.LFS_POINTER
        except OSError:
            return False

    def load_json(self) -> Any:
        """Parses the file and keeps nothing, for formats that have a file for each image."""
        content = self.text()
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise invalid_json(self.name, getattr(error, "lineno", None), error) from None

    @cached_property
    def json(self) -> Any:
        """The content of a .json file, parsed once for all the formats that look at it."""
        if ending(self.name) != "json" or self.is_lfs_pointer():
            return None
        content = self.text()
        try:
            return json.loads(content, object_hook=_without_outlines)
        except (ValueError, RecursionError) as error:
            if '"annotations"' not in content and not text.IMAGE_NAME.search(content):
                return None  # Some other tool's file.
            raise invalid_json(self.name, getattr(error, "lineno", None), error) from None


@dataclass(frozen=True)
class Context:
    """The settings and files of a source, which a format reads and never changes."""

    settings: Settings
    images: ImageIndex
    tree: Tree
    rename: Mapping[str, str]
    """`labels.rename`, also where the setting names a file."""

    @property
    def detecting(self) -> bool:
        """Whether the label files were found, rather than named by the user."""
        return not self.settings.labels.files

    @property
    def known_names(self) -> set[str]:
        """The labels that the settings mention."""
        return {*self.settings.labels.classes, *self.settings.labels.no_label, *self.rename}

    def is_image(self, name: str) -> bool:
        names = self.images.names
        place = bisect.bisect_left(names, name)
        return place < len(names) and names[place] == name

    def is_sidecar(self, name: str) -> bool:
        """Whether a file is named after an image, as a.txt and a.jpg.txt are after a.jpg."""
        stem = without_ending(name.rpartition("/")[2].rpartition(".")[0])
        return bool(stem and self.images.find(stem))


def named_file(tree: Tree, pattern: str, key: str) -> LabelFile:
    """The file that the setting `key` names."""
    return LabelFile(*min(tree.require(pattern, key).items()))


def setting(key: str, value: object, section: str = "labels") -> str:
    """The end of a remedy, which tells the user what line to write in dataset.toml, and where."""
    return f"under [{section}] in dataset.toml: {key} = {toml_value(value)}"


def past_limit(file: str, amount: str, limit: int, line: int | None = None) -> SourceError:
    return SourceError.of(
        "past a limit",
        file,
        f"it has {amount}, past the limit of {limit:,}",
        "Check that this is the right file; if it is, divide it or leave out what is not labels.",
        line,
    )


def lfs_pointer(file: str) -> Problem:
    cause = "it is a Git LFS pointer, so its content has not been downloaded"
    return Problem("Git LFS pointer", file, None, cause, "Run `git lfs pull` in its repository.")


def invalid_json(file: str, line: int | None, error: Exception) -> SourceError:
    cause = f"this is not valid JSON: {getattr(error, 'msg', 'it is too long or too deep')}"
    return SourceError.of("bad label file", file, cause, EXPORT_AGAIN, line)


def _without_outlines(item: dict[str, Any]) -> dict[str, Any]:
    """Drops, while parsing, what makes up nine tenths of a COCO file."""
    if "category_id" in item and "image_id" in item:
        item.pop("segmentation", None)
        item.pop("bbox", None)
    return item
