"""Reads each row's labels from the columns that the layout names."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from image_multilabel import limits
from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError, count, quote
from image_multilabel.settings import LabelSettings, Meaning
from image_multilabel.source.bulk import named_tuples
from image_multilabel.source.labelling import past_limit, setting
from image_multilabel.source.tables import lists, tags, vocabulary
from image_multilabel.source.tables.layout import Tags, Wide, cells_for_each, commonly_repeats
from image_multilabel.source.tables.table import Column, Table
from image_multilabel.source.tables.values import BLANK, Values, ask

_WHOLE_FLOAT = re.compile(r"(?<=\d)\.0?$")
_FAILED_FORMULA = re.compile(r"#N/A|#NAME\?|#(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!")


class Cells(NamedTuple):
    labels: list[Labels[str]]
    """For each row."""
    bad: dict[int, Problem]
    """By row."""
    description: str
    classes: tuple[str, ...] = ()
    rows_add_up: bool = False


class TagStyle(NamedTuple):
    separator: str
    rows_add_up: bool


def read_wide(table: Table, layout: Wide, settings: LabelSettings) -> Cells:
    if len(layout.columns) > limits.CLASSES:
        raise past_limit(table.file, f"{len(layout.columns):,} classes", limits.CLASSES)
    values = Values(settings)
    values.refuse_doubt(table, layout.columns)
    names = [column.name for column in layout.columns]
    unnamed = not table.has_header and not settings.rename and not settings.columns
    if unnamed and len(settings.classes) == len(names):
        names = list(settings.classes)

    # Where most cells are unknown, the negatives are the ones worth listing.
    meanings = [{cell: values.of(cell) for cell in column.values} for column in layout.columns]
    totals: dict[Meaning | None, int] = {"negative": 0, "unknown": 0}
    for column, meaning_of in zip(layout.columns, meanings, strict=True):
        for cell, rows in column.counts.items():
            totals[meaning_of[cell]] = totals.get(meaning_of[cell], 0) + rows
    rest_unknown = totals["unknown"] > totals["negative"]

    samples, sample_of_row = _distinct_rows(layout.columns)

    def listed(meaning: Meaning) -> list[tuple[str, ...]]:
        found: list[tuple[str, ...]] = [()] * len(samples)
        for name, column, meaning_of in zip(names, layout.columns, meanings, strict=True):
            has_meaning = np.array([meaning_of[cell] == meaning for cell in column.values])
            for sample in np.flatnonzero(has_meaning[column.codes[samples]]).tolist():
                found[sample] += (name,)
        return found

    rarer = listed("negative" if rest_unknown else "unknown")
    distinct = [
        Labels(positive, others, (), True) if rest_unknown else Labels(positive, (), others)
        for positive, others in zip(listed("positive"), rarer, strict=True)
    ]
    labels = list(map(distinct.__getitem__, sample_of_row.tolist()))

    crosses_only = all(
        vocabulary.meaning(cell) != "negative" and vocabulary.value_key(cell) != "-1"
        for meaning_of in meanings
        for cell in meaning_of
    )
    bad = _bad_cells(table, layout.columns, values) | misfits(table, short_is_fine=crosses_only)
    return Cells(labels, bad, "one column for each class", tuple(names))


def _distinct_rows(columns: Sequence[Column]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One row for each combination of cells, and for every row its combination's place."""
    combined, bound = np.zeros(len(columns[0].codes), np.int64), 1
    for column in columns:
        if bound * len(column.values) > np.iinfo(np.int64).max:
            combined, bound = np.unique(combined, return_inverse=True)[1], len(combined)
        combined = combined * len(column.values) + column.codes.astype(np.int64)
        bound *= len(column.values)
    _, samples, places = np.unique(combined, return_index=True, return_inverse=True)
    return samples, places


def tag_style(
    tagged: Sequence[tuple[Column, Tags]],
    file: str,
    settings: LabelSettings,
    known: Collection[str],
) -> TagStyle:
    """For all tables together. Each comes as the column of what is labelled, and its layout."""
    long = any(layout.value or commonly_repeats(key, layout.column) for key, layout in tagged)
    cells = [cell for _, layout in tagged for cell in layout.column.values]
    separator = settings.separator
    if separator is None or (separator != tags.NONE and lists.are_lists(cells)):
        heading = tagged[0][1].column.name if tagged else ""
        hints = tags.Hints(file, heading, known, one_in_each=long or settings.single)
        separator = tags.detect(sorted(set(cells)) if len(tagged) > 1 else cells, hints)
    return TagStyle(separator, separator == tags.NONE and (long or settings.separator == tags.NONE))


def read_tags(
    table: Table, layout: Tags, key: Column, style: TagStyle, settings: LabelSettings
) -> Cells:
    """`key` is the column of what is labelled."""
    column, separator = layout.column, style.separator
    whole = set(settings.no_label)
    split = tags.split_all(column.values, separator)
    if whole:
        split = [
            (c,) if c in whole else found for c, found in zip(column.values, split, strict=True)
        ]
    names = set(chain.from_iterable(filter(None, split)))
    if len(names) > limits.CLASSES:
        raise past_limit(table.file, f"{len(names):,} classes", limits.CLASSES)
    if all(_WHOLE_FLOAT.search(tag) and vocabulary.NUMBER.fullmatch(tag) for tag in names):
        # pandas writes 3.0 for 3 in a column that has a blank.
        split = [found and tuple(_WHOLE_FLOAT.sub("", tag) for tag in found) for found in split]
    if _are_bit_strings(column.values, settings):
        split = list(map(tuple, column.values))
    if _are_vectors(split):
        split = _name_places(split, table, column, settings)

    bad = _failed_formulas(table, column, settings)
    bad |= misfits(table, short_is_fine=len(table.columns) <= 2)
    broken = [cell for cell, found in zip(column.values, split, strict=True) if found is None]
    for row in column.rows_with(broken):
        cause = f"{quote(column.values[column.codes[row]])} is not a list of names"
        bad[row] = _problem("bad cell", table, row, cause, 'Write it like ["sea", "sunset"].')

    values = Values(settings)
    adds_up = layout.value is not None or style.rows_add_up
    rest_unknown = values.given(BLANK) == "unknown"
    if layout.value is None:
        distinct = list(
            named_tuples(
                Labels,
                positive=[found or () for found in split],
                negative=repeat(()),
                unknown=repeat(()),
                rest_unknown=(adds_up or not f for f in split) if rest_unknown else repeat(False),
            )
        )
        labels = list(map(distinct.__getitem__, column.codes.tolist()))
    else:
        gaps = cells_for_each(key, column).min() < len(column.values)
        values.refuse_doubt(table, [layout.value], gaps=gaps)
        bad = _bad_cells(table, [layout.value], values) | bad
        labels = _with_values(split, column, layout.value, values, rest_unknown)
    return Cells(labels, bad, _describe(layout, separator, adds_up), rows_add_up=adds_up)


def misfits(table: Table, *, short_is_fine: bool) -> dict[int, Problem]:
    problems = {}
    for row, surplus in table.misfits.items():
        if surplus > 0:
            cause = f"this row has {count(surplus, 'cell')} more than the header"
            remedy = "Put quotes round a cell that holds the separator, or name every column."
        elif not short_is_fine or len(table.misfits) == len(table.lines) > 1:
            cause = f"this row has {count(-surplus, 'cell')} fewer than the header"
            remedy = "Fill it in, or put quotes round a heading that holds the separator."
        else:
            continue
        problems[row] = _problem("bad row", table, row, cause, remedy)
    return problems


def _with_values(
    split: list[tuple[str, ...] | None],
    column: Column,
    value: Column,
    values: Values,
    rest_unknown: bool,
) -> list[Labels[str]]:
    pairs = list(zip(column.codes.tolist(), value.codes.tolist(), strict=True))
    distinct = {}
    for code, value_code in set(pairs):
        meaning, found = values.of(value.values[value_code]), split[code] or ()
        distinct[code, value_code] = Labels(
            positive=found if meaning == "positive" else (),
            negative=found if meaning == "negative" else (),
            unknown=found if meaning == "unknown" else (),
            rest_unknown=rest_unknown,
        )
    return [distinct[pair] for pair in pairs]


def _are_bit_strings(cells: list[str], settings: LabelSettings) -> bool:
    """0110 is a multi-hot vector too, unless the settings name it as a class."""
    filled = set(filter(None, cells))
    if settings.single or not filled.isdisjoint([*settings.classes, *settings.rename]):
        return False
    if len(set(map(len, filled))) != 1 or any(cell.strip("01") for cell in filled):
        return False
    first = min(filled)
    return len(first) > 2 and (first.startswith("0") or len(first) == len(settings.classes))


def _are_vectors(split: list[tuple[str, ...] | None]) -> bool:
    """[0, 1, 0] is a multi-hot vector, not the classes 0 and 1."""
    flags = {"0", "1", "true", "false"}
    if not all(vocabulary.value_key(tag) in flags for found in split for tag in found or ()):
        return False
    filled = set(filter(None, split))
    lengths = set(map(len, filled))
    return len(lengths) == 1 and lengths != {1} and filled != {("0", "1")}


def _name_places(
    split: list[tuple[str, ...] | None], table: Table, column: Column, settings: LabelSettings
) -> list[tuple[str, ...] | None]:
    length = len(next(filter(None, split)))
    if len(settings.classes) != length:
        raise SourceError.of(
            "ambiguous labels",
            table.file,
            f"column {quote(column.name)} holds vectors of {length} zeros and ones",
            f"Name their places in order {setting('classes', ['first', 'second', '...'])}",
        )
    return [
        found
        and tuple(
            name
            for name, flag in zip(settings.classes, found, strict=True)
            if vocabulary.meaning(flag) == "positive"
        )
        for found in split
    ]


def _bad_cells(table: Table, columns: Iterable[Column], values: Values) -> dict[int, Problem]:
    problems: dict[int, Problem] = {}
    for column in columns:
        strays = [cell for cell in column.values if not values.of(cell)]
        for row in column.rows_with(strays) if strays else ():
            cell = column.values[column.codes[row]]
            cause = f"{quote(cell)} in column {quote(column.name)} is neither positive nor negative"
            if row in problems:
                problems[row] = problems[row]._replace(
                    cause=f"{problems[row].cause}; {cause}"[:500]
                )
                continue
            remedy = (
                f"Correct it, or {ask([cell[:40]])} (If the column is no class, set `columns` "
                "or `tags_column`.)"
            )
            problems[row] = _problem("bad cell", table, row, cause, remedy)
    return problems


def _failed_formulas(table: Table, column: Column, settings: LabelSettings) -> dict[int, Problem]:
    failed = set(filter(_FAILED_FORMULA.fullmatch, column.values))
    problems = {}
    for row in column.rows_with(failed.difference(settings.no_label, settings.classes)):
        cell = column.values[column.codes[row]]
        cause = f"{quote(cell)} is a formula that failed, or was never calculated"
        remedy = f"Correct it, or if it means no label, say so {setting('no_label', [cell])}"
        problems[row] = _problem("bad cell", table, row, cause, remedy)
    return problems


def _problem(kind: str, table: Table, row: int, cause: str, remedy: str) -> Problem:
    return Problem(kind, table.file, table.lines[row], cause, remedy)


def _describe(layout: Tags, separator: str, adds_up: bool) -> str:
    name = quote(layout.column.name)
    if adds_up:
        value = f" with its value in {quote(layout.value.name)}" if layout.value else ""
        return f"one row for each label, in {name}{value}"
    if separator == tags.NONE:
        return f"one label for each image, in {name}"
    return f"tags in {name}, " + (
        "as a list" if separator == tags.LIST else f"separator {quote(separator)}"
    )
