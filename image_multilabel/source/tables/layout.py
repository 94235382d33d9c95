"""Decides which columns of a table are its labels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from image_multilabel.problems import SourceError, listing, quote
from image_multilabel.settings import LabelSettings, toml_value
from image_multilabel.source.labelling import setting
from image_multilabel.source.tables import tags, vocabulary
from image_multilabel.source.tables.table import Column, Table
from image_multilabel.source.tables.values import Values


@dataclass(frozen=True)
class Wide:
    """One column for each class."""

    columns: list[Column]


@dataclass(frozen=True)
class Tags:
    """Classes named in the cells of one column."""

    column: Column
    value: Column | None = None


def choose(table: Table, taken: Collection[Column], settings: LabelSettings) -> Wide | Tags | None:
    """None if no column but those `taken` for other uses could be labels."""
    if settings.columns:
        return Wide([table.column(name, "columns") for name in settings.columns])
    value = table.column(settings.value_column, "value_column") if settings.value_column else None
    if settings.tags_column:
        return Tags(table.column(settings.tags_column, "tags_column"), value)

    free = [
        column
        for column in table.columns
        if column not in taken and column is not value and not _is_bookkeeping(column)
    ]
    values = Values(settings)
    flags = _class_columns(free, values)
    flagged = set(flags)
    others = [
        column
        for column in free
        if column not in flagged
        and any(column.values)
        and not vocabulary.names_metadata(column.name)
    ]
    if len(flags) == 1 and _holds_class_ids(flags[0], table, settings, values):
        flags, others = [], [*flags, *others]
    rivals = _tag_columns(others, beside_classes=len(flags))

    if len(flags) == len(rivals) == 1 and vocabulary.names_values(flags[0].name) and not value:
        return Tags(rivals[0], flags[0])
    if flags and not value:
        differing = [
            rival for rival in rivals if not _says_the_same(rival, flags, values, settings)
        ]
        if differing:
            raise _several_could_be(table, flags, differing)
        _refuse_bad_names(table, flags)
        return Wide(flags)
    if len(rivals) > 1:
        raise _several_could_be(table, [], rivals)
    return Tags(rivals[0], value) if rivals else None


def counts_rows(column: Column) -> bool:
    """Whether it is an index that pandas, R or a person added."""
    if not vocabulary.names_row_numbers(column.name) or len(column.values) < len(column.codes):
        return False
    return all(cell.isdigit() for cell in column.values)


def _is_bookkeeping(column: Column) -> bool:
    return counts_rows(column) or vocabulary.names_bookkeeping(column.name)


def _class_columns(columns: list[Column], values: Values) -> list[Column]:
    """Columns of positives and negatives, even with bad cells: those must be reported."""

    def share_of_flags(column: Column) -> float:
        if len(column.values) > 1000:
            return 0
        filled = {cell: rows for cell, rows in column.counts.items() if cell}
        flags = sum(rows for cell, rows in filled.items() if values.of(cell))
        return flags / sum(filled.values()) if filled else 0

    shares = [share_of_flags(column) for column in columns]
    places = [place for place, share in enumerate(shares) if share == 1]
    if not any(share >= 0.5 for share in shares):
        return []

    def is_class(place: int, column: Column) -> bool:
        if shares[place] == 1:
            return True
        if vocabulary.names_metadata(column.name):
            return False
        between_classes = bool(places) and places[0] < place < places[-1]
        few_words = len(column.values) <= 5 and not _is_numeric(column)
        doubtful = shares[place] > 0 and (between_classes or few_words)
        return shares[place] >= 0.5 or doubtful or not any(column.values)

    return [column for place, column in enumerate(columns) if is_class(place, column)]


def _holds_class_ids(column: Column, table: Table, settings: LabelSettings, values: Values) -> bool:
    """Whether the only column that looks like a class holds the numbers of classes instead."""
    if column.name in settings.classes or column.name in settings.rename:
        return False
    if (
        settings.single
        or settings.separator is not None
        or set(column.values) & set(settings.classes)
    ):
        return True
    strays = [cell for cell in column.values if not values.of(cell)]
    if not strays:
        return not table.has_header and "1" in column.values and "0" in column.values
    if vocabulary.names_labels(column.name) or not table.has_header:
        return True
    rows = sum(column.counts[cell] for cell in strays)
    return all(map(str.isdigit, strays)) and rows > max(2, len(column.codes) / 20)


def _tag_columns(columns: list[Column], beside_classes: int) -> list[Column]:
    """The columns that could be the labels. The more class columns, the more it takes."""
    named = [column for column in columns if vocabulary.names_labels(column.name)]
    likely = [column for column in columns if column in named or _has_recurring_tags(column)]
    if named or beside_classes > 1:
        return likely
    textual = [c for c in columns if c in likely or not (_is_numeric(c) or _is_unique(c))]
    if textual or beside_classes:
        return textual
    return [c for c in columns if not _is_unique(c) or not vocabulary.names_identifiers(c.name)]


def _is_numeric(column: Column) -> bool:
    return all(vocabulary.NUMBER.fullmatch(cell) for cell in column.values if cell)


def _is_unique(column: Column) -> bool:
    return len(column.values) == len(column.codes) >= 20


def _has_recurring_tags(column: Column) -> bool:
    cells = column.values[:1000]
    if _is_numeric(column):
        return False
    if tags.are_lists(cells):
        return any(char.isalpha() for cell in cells for char in cell)
    for mark in tags.MARKS:
        if any(mark in cell for cell in cells):
            found = [tag for cell in cells for tag in set(tags.split(cell, mark) or ())]
            return len(set(found)) < 0.9 * len(found)
    return False


def _says_the_same(
    column: Column, flags: list[Column], values: Values, settings: LabelSettings
) -> bool:
    positives = [np.array([values.of(cell) == "positive" for cell in f.values]) for f in flags]
    names = [flag.name.casefold() for flag in flags]
    no_label = {name.casefold() for name in settings.no_label}

    def agrees(separator: str) -> bool:
        rows_of: dict[str, list[int]] = {name: [] for name in names}
        for code, cell in enumerate(column.values):
            listed = {tag.casefold() for tag in tags.split(cell, separator) or ()}
            if not listed - no_label <= rows_of.keys():
                return False
            for tag in listed & rows_of.keys():
                rows_of[tag].append(code)
        return all(
            np.array_equal(np.isin(column.codes, rows_of[name]), positive[flag.codes])
            for name, flag, positive in zip(names, flags, positives, strict=True)
        )

    return any(map(agrees, [tags.LIST, *tags.MARKS, " "]))


def _refuse_bad_names(table: Table, columns: list[Column]) -> None:
    seen: set[str] = set()
    for column in columns:
        if not column.name or column.name in seen:
            fault = f"{quote(column.name)} stands twice" if column.name else "a class has no name"
            raise SourceError.of(
                "bad label file",
                table.file,
                f"in the header, {fault}",
                "Give each column a name of its own.",
                table.lines[0] - 1 or None,
            )
        seen.add(column.name)


def _several_could_be(table: Table, flags: list[Column], rivals: list[Column]) -> SourceError:
    candidates = [quote(column.name) for column in rivals]
    remedy = f"Choose {setting('tags_column', rivals[0].name)}"
    if flags:
        candidates.append(f"the 0/1 columns {listing(flag.name for flag in flags)}")
        remedy += f"  or: columns = {toml_value([flag.name for flag in flags[:200]])}"
    cause = f"several columns could be the labels: {', '.join(candidates)}"
    return SourceError.of("ambiguous labels", table.file, cause, remedy)
