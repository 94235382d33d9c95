"""Decides which columns of a table are its labels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from image_multilabel.problems import SourceError, listing, quote
from image_multilabel.settings import SPLIT_SYNONYMS, LabelSettings, toml_value
from image_multilabel.source.labelling import setting
from image_multilabel.source.tables import lists, tags, vocabulary
from image_multilabel.source.tables.table import Column, Table
from image_multilabel.source.tables.values import Values, ask

_COMMON_REPEATS = 0.1


@dataclass(frozen=True)
class Wide:
    """One column for each class."""

    columns: list[Column]


@dataclass(frozen=True)
class Tags:
    """Classes named in the cells of one column."""

    column: Column
    value: Column | None = None

    @property
    def columns(self) -> list[Column]:
        return [self.column, *filter(None, [self.value])]


def choose(
    table: Table, key: Column, taken: Collection[Column], settings: LabelSettings
) -> Wide | Tags | None:
    """`key` says what is labelled. None if only columns `taken` for other uses could be labels."""
    if settings.columns:
        return Wide([table.column(name, "columns") for name in settings.columns])
    value = table.column(settings.value_column, "value_column") if settings.value_column else None
    free = [
        c for c in table.columns if c not in taken and c is not value and not _is_bookkeeping(c)
    ]
    values = Values(settings)
    flags = _class_columns(free, values)
    if settings.tags_column:
        named = table.column(settings.tags_column, "tags_column")
        return Tags(named, value or _value_column(flags, key, named))

    flagged = set(flags)
    others = [
        column
        for column in free
        if column not in flagged
        and any(column.values)
        and not vocabulary.names_metadata(column.name)
    ]
    if len(flags) == 1 and _holds_class_ids(flags[0], table, settings, values):
        flags, others = [], sorted([*flags, *others], key=table.columns.index)
    rivals = _tag_columns(others, beside_classes=len(flags))

    if len(rivals) == len(flags) == 1 and not value and _value_column(flags, key, rivals[0]):
        return Tags(rivals[0], flags[0])
    if flags and not value:
        if differing := [r for r in rivals if not _says_the_same(r, flags, values, settings)]:
            raise _several_could_be(table, key, flags, differing)
        _refuse_bad_names(table, flags)
        return Wide(flags)
    if len(rivals) > 1:
        raise _several_could_be(table, key, [], rivals)
    if rivals and not value and commonly_repeats(key, rivals[0]):
        _refuse_scores(table, rivals[0], others)
    return Tags(rivals[0], value) if rivals else None


def commonly_repeats(key: Column, column: Column) -> bool:
    """Whether many keys have rows with different cells."""
    if len(key.values) == len(key.codes):
        return False
    return bool(np.mean(cells_for_each(key, column) > 1) > _COMMON_REPEATS)


def cells_for_each(key: Column, column: Column) -> NDArray[np.intp]:
    """For each distinct key, the number of distinct cells in its rows."""
    pairs = np.unique(key.codes.astype(np.int64) * len(column.values) + column.codes)
    return np.bincount(pairs // len(column.values))


def counts_rows(column: Column) -> bool:
    """Whether it is an index that pandas, R or a person added."""
    if not vocabulary.names_row_numbers(column.name) or len(column.values) < len(column.codes):
        return False
    return all(cell.isdigit() for cell in column.values)


def _value_column(flags: list[Column], key: Column, labels: Column) -> Column | None:
    """Named so; or without it, most images would have every class."""
    if named := next((flag for flag in flags if vocabulary.names_values(flag.name)), None):
        return named
    varying = [flag for flag in flags if flag is not labels and commonly_repeats(key, flag)]
    if len(varying) == 1 and np.median(cells_for_each(key, labels)) == len(labels.values) > 1:
        return varying[0]
    return None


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
        marks_only = "" in column.values and few_words and max(map(len, column.values)) <= 2
        return shares[place] >= 0.5 or doubtful or marks_only or _are_shares(column)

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


def _are_shares(column: Column) -> bool:
    """Blanks alone, or numbers from 0 to 1 with both ends: labels that are missing, or soft."""
    if len(column.values) > 1000 or not _is_numeric(column):
        return False
    numbers = [float(cell.replace(",", ".")) for cell in column.values if cell]
    return not numbers or (min(numbers), max(numbers)) == (0, 1)


def _is_unique(column: Column) -> bool:
    return len(column.values) == len(column.codes) >= 20


def _has_recurring_tags(column: Column) -> bool:
    cells = column.values[:1000]
    if _is_numeric(column):
        return False
    if lists.are_lists(cells):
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


def _refuse_scores(table: Table, labels: Column, others: list[Column]) -> None:
    for column in others:
        if column is not labels and vocabulary.names_values(column.name):
            raise SourceError.of(
                "ambiguous labels",
                table.file,
                f"{quote(column.name)} may say which rows count, and holds more than 0 and 1",
                f"If every row counts, say so {setting('tags_column', labels.name)}",
            )


def _several_could_be(
    table: Table, key: Column, flags: list[Column], rivals: list[Column]
) -> SourceError:
    def likelihood(column: Column) -> tuple[bool, bool, bool]:
        is_id = vocabulary.names_identifiers(column.name) or _is_numeric(column)
        has_splits = any(cell.lower() in SPLIT_SYNONYMS for cell in column.values[:10])
        return vocabulary.names_labels(column.name), not is_id, not has_splits

    candidates = [quote(column.name) for column in rivals]
    choices = [f"tags_column = {toml_value(max(rivals, key=likelihood).name)}"]
    if len(flags) == 1 and commonly_repeats(key, flags[0]):
        choices.insert(0, f"{choices[0]} with value_column = {toml_value(flags[0].name)}")
    if flags:
        candidates.append(f"the 0/1 columns {listing(flag.name for flag in flags)}")
        choices.append(f"columns = {toml_value([flag.name for flag in flags[:200]])}")
    remedy = f"Choose under [labels] in dataset.toml, such as: {'  or: '.join(choices)}"
    shared = sorted({cell for column in rivals for cell in column.values[:5] if cell})
    if 0 < len(shared) <= 2 and len(rivals) > 1:  # Such as T and F, or "done" and blank.
        remedy = f"If each is a class, {ask(shared)}  Otherwise: {choices[0]}"
    cause = f"several columns could be the labels: {listing(candidates, 20)}"
    return SourceError.of("ambiguous labels", table.file, cause, remedy)
