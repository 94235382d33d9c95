"""Writes the source that `extract` makes: images, labels.csv and dataset.toml."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import tomlkit

from image_multilabel import settings
from image_multilabel.extract import cells, pixels
from image_multilabel.extract.names import Namer
from image_multilabel.labels import Labels
from image_multilabel.problems import printable
from image_multilabel.source.plan import Value

TABLE = "labels.csv"

_MOST_COLUMNS = 500  # Beyond it, a row for each label.


class Extracted(NamedTuple):
    """What is known of the records once all their images are written."""

    class_names: Sequence[str]
    channels: int
    single: bool
    warnings: Sequence[str]
    has_mask: bool = False
    field_names: Sequence[str] = ()
    threshold: float | None = None
    dtype: str = "uint8"


class _TableRow(NamedTuple):
    filename: str
    split: str
    labels: Labels[int]
    fields: tuple[Value, ...]


class SourceWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._namer = Namer(reserved=[TABLE, settings.FILE_NAME])
        self._rows: list[_TableRow] = []
        self._unlabelled: list[_TableRow] = []

    def __len__(self) -> int:
        return len(self._rows) + len(self._unlabelled)

    def add_image(self, wanted_name: str, data: bytes, ending: str | None = None) -> str:
        """Returns the name that it got."""
        name = self._namer.name(wanted_name, ending or pixels.ending_of(data) or "png")
        (self._path / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._path / name).open("xb") as file:
            file.write(data)
        return name

    def add_row(
        self, filename: str, split: str, labels: Labels[int] | None, fields: tuple[Value, ...] = ()
    ) -> None:
        rows = self._unlabelled if labels is None else self._rows
        rows.append(_TableRow(filename, split, labels or Labels(), fields))

    def finish(self, layout: Extracted) -> None:
        # A class that is named like a formula or like one of our columns goes by an alias.
        # So does one with a line break or another character that a table may not give back.
        fields = _aliases(layout.field_names, {"filename", "split"}, field_heading)
        own = _aliases(["filename", "split", "label", "value"], set(fields))
        classes = _aliases(layout.class_names, {*own[:2], *fields}, printable)
        wide = len(classes) <= _MOST_COLUMNS
        header = [*own[:2], *(classes if wide else own[2:]), *fields]
        rows = sorted(self._rows or self._unlabelled)
        rest_unknown = not wide and any(row.labels.rest_unknown for row in rows)
        columns = list(zip(*(row.fields for row in rows), strict=True))
        kept = list(map(cells.of_kept_column, columns))
        said: set[str] = set()
        with (self._path / TABLE).open("x", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            for row, *kept_cells in zip(rows, *kept, strict=True):
                name = (
                    f"./{row.filename}"
                    if row.filename.startswith(cells.FORMULA_STARTS)
                    else row.filename
                )
                given = cells.of_labels(
                    row.labels, len(classes), layout.threshold, None if wide else rest_unknown
                )
                said.update(cells.WORDS.keys() & given.values())
                pairs = [[classes[index], cell] for index, cell in given.items()]
                parts = [list(given.values())] if wide else pairs or [["", "1"]]
                writer.writerows([name, row.split, *part, *kept_cells] for part in parts)

        labels: dict[str, object] = {"files": [TABLE], "image_column": own[0]}
        if wide:
            labels["columns"] = classes
        else:
            labels |= {"tags_column": own[2], "separator": "", "value_column": own[3]}
        labels |= {"classes": layout.class_names, "keep": fields, "single": layout.single}
        labels["threshold"] = layout.threshold
        labels["keep_quoted"] = any(str(cell)[:1] == '"' for column in kept for cell in column)
        values = {"": "unknown" if rest_unknown else "negative"} if not wide else {}
        values |= {word: cells.WORDS[word] for word in sorted(said)}
        labels["values"] = values | ({"?": "unknown"} if layout.has_mask else {})
        labels["rename"] = {
            alias: name
            for alias, name in zip(classes, layout.class_names, strict=True)
            if alias != name
        }
        splits = {"column": own[1]}
        if self._unlabelled:
            free = {row.split for row in self._unlabelled} - {
                "train",
                *(r.split for r in self._rows),
            }
            splits["unlabelled"] = min(free, default="unlabelled")
        sections = {
            "images": {"channels": layout.channels}
            | ({} if layout.dtype == "uint8" else {"dtype": layout.dtype}),
            "labels": {
                key: value
                for key, value in labels.items()
                if value or key == "separator" or isinstance(value, float)
            },
            "splits": splits,
        }
        with (self._path / settings.FILE_NAME).open("x", encoding="utf-8") as file:
            tomlkit.dump(sections, file)


def field_heading(name: str) -> str:
    """A field's name in the table, where a carriage return would be read as a line feed."""
    return name.replace("\r", r"\r")


def _aliases(names: Sequence[str], taken: set[str], spell: Callable[[str], str] = str) -> list[str]:
    used, aliases = taken | set(names), []
    for name in names:
        alias = spell(name)
        if alias != name or name in taken or name.startswith(cells.FORMULA_STARTS):
            while alias in used or alias.startswith(cells.FORMULA_STARTS):
                alias = f"'{alias}"
            used.add(alias)
        aliases.append(alias)
    return aliases
