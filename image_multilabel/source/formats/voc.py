"""Pascal VOC's ImageSets/Main: a file for each class and split, with 1, -1 or 0 for each image."""

import re
from collections import defaultdict

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, quote
from image_multilabel.settings import SPLIT_SYNONYMS, Meaning
from image_multilabel.source.files import text
from image_multilabel.source.labelling import (
    Context,
    LabelFile,
    Labelling,
    LabelRow,
    LabelRows,
    LabelsRead,
)
from image_multilabel.source.tables.values import Values

_CLASS_FILE = re.compile(r"(.*)ImageSets/Main/([^/]+)_(train|val|trainval|test)\.txt")
# 0 marks an object too difficult to count either way.
_MEANINGS: dict[str, Meaning] = {"1": "positive", "-1": "negative", "0": "unknown"}


NAME = "voc"


def detect(files: list[LabelFile], context: Context) -> list[LabelFile]:
    return list(filter(_is_ours, files))


def _is_ours(file: LabelFile) -> bool:
    return bool(re.search(r"(^|/)ImageSets/(Main|Layout|Segmentation|Action)/", file.name))


def read(files: list[LabelFile], context: Context) -> LabelsRead:
    used = []
    lists: dict[tuple[str, str], dict[str, LabelFile]] = defaultdict(dict)
    for file in files:
        if match := _CLASS_FILE.fullmatch(file.name):
            root, name, split = match.groups()
            lists[root, split][name] = file
            used.append(file)
    labellings = [_read_split(*place, classes, context) for place, classes in lists.items()]
    return LabelsRead(labellings, used)


def _read_split(root: str, split: str, files: dict[str, LabelFile], context: Context) -> Labelling:
    values = Values(context.settings.labels)
    # Segmentation masks have the same names as the photographs.
    folder = f"{root}JPEGImages/" if context.images.holds_images(f"{root}JPEGImages") else ""
    said: dict[str, dict[str, Meaning]] = defaultdict(dict)
    first_lines: dict[str, int] = {}
    rows = []
    for name, file in files.items():
        data = file.read()
        content = data.decode(text.detect_encoding(data, file.name))
        for number, line in enumerate(content.splitlines(), 1):
            if not line.strip():
                continue
            image, cell = [*text.tidy(line).rsplit(None, 1), ""][:2]
            meaning = values.given(cell) or _MEANINGS.get(cell) if cell else None
            first_lines.setdefault(image, number)
            if meaning is None or said[image].setdefault(name, meaning) != meaning:
                cause = f"{quote(line)} is not an image, once, with 1, -1 or 0"
                problem = Problem("bad cell", file.name, number, cause, "Correct the line.")
                rows.append(LabelRow(folder + image, problem, number))
    for image, meanings in said.items():
        positive = tuple(name for name in files if meanings.get(name) == "positive")
        unknown = tuple(name for name in files if meanings.get(name, "unknown") == "unknown")
        rows.append(LabelRow(folder + image, Labels(positive, unknown=unknown), first_lines[image]))
    # trainval has no split of its own: it repeats train and val.
    first = next(iter(files.values())).name
    finding = f"Pascal VOC, with the other classes' {split} files"
    return Labelling(first, LabelRows.of(rows), finding, SPLIT_SYNONYMS.get(split), tuple(files))
