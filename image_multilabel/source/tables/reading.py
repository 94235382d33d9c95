"""Turns a table into a Labelling."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, listing, quote
from image_multilabel.source import split_names
from image_multilabel.source.labelling import Context, Labelling, Row
from image_multilabel.source.tables import cells, join, layout, roles
from image_multilabel.source.tables.table import Column, Table


class Reading(NamedTuple):
    labelling: Labelling
    label_columns: list[str]
    """Empty for a table that only lists images."""


def read(table: Table, images: Column, context: Context) -> Reading:
    settings = context.settings
    labelled, key = table, images
    unpartnered: list[Row] = []
    if settings.labels.join:
        place = table.columns.index(images)
        table, labelled, unpartnered = join.joined(table, images, settings.labels.join, context)
        images, key = table.columns[place], labelled.column(settings.labels.join.on, "join.on")

    def named(name: str, setting: str) -> Column:
        return table.find(name) or labelled.column(name, setting)

    splits = roles.split_column(table, context) or roles.split_column(labelled, context)
    if settings.splits.column:
        splits = named(settings.splits.column, "splits.column")
    kept = [named(name, "keep") for name in settings.labels.keep]
    group_by = settings.splits.group_by
    group = named(group_by, "group_by") if isinstance(group_by, str) else None
    taken = {column for column in (images, key, splits, group, *kept) if column}

    chosen = layout.choose(labelled, taken, settings.labels)
    if chosen is None:
        return listing_only(table, images, context)
    if isinstance(chosen, layout.Wide):
        found, used = cells.read_wide(labelled, chosen, settings.labels), chosen.columns
    else:
        found = cells.read_tags(labelled, chosen, key, settings.labels, context.known_names)
        used = [chosen.column, *filter(None, [chosen.value])]
    bad = found.bad if labelled is table else cells.misfits(table, short_is_fine=False) | found.bad

    parts = [f"images in {quote(images.name)}", found.description]
    if labelled is not table:
        parts[-1] += f" of {labelled.file}"
    parts += filter(None, [table.description, "" if table.has_header else "no header"])
    if splits:
        parts.append(f"splits in {quote(splits.name)}")
    taken.update(used)
    if left_out := [
        column.name or "(no name)" for column in labelled.columns if column not in taken
    ]:
        parts.append(f"columns left out: {listing(left_out, 30)}")
    labels = (bad.get(row, labels) for row, labels in enumerate(found.labels))
    labelling = Labelling(
        table.file,
        itertools.chain(_rows(table, images, labels, splits, kept, group), unpartnered),
        "; ".join(parts),
        _own_split(table),
        found.classes,
        found.rows_add_up,
    )
    return Reading(labelling, [column.name for column in used])


def listing_only(table: Table, images: Column, context: Context) -> Reading:
    """A table with no labels may still say which split its images are in."""
    splits, own_split = roles.split_column(table, context), _own_split(table)
    if not splits and not own_split:
        return Reading(Labelling(table.file, [], "no labels; not used", has_labels=False), [])
    rows = _rows(table, images, itertools.repeat(None), splits, [], None)
    finding = "no labels; gives splits"
    return Reading(Labelling(table.file, rows, finding, own_split, has_labels=False), [])


def _own_split(table: Table) -> str | None:
    return split_names.of_name(table.sheet) or split_names.of_label_file(table.file)


def _rows(
    table: Table,
    images: Column,
    labels: Iterable[Labels[str] | Problem | None],
    splits: Column | None,
    kept: list[Column],
    group: Column | None,
) -> Iterator[Row]:
    split_of = dict(zip(splits.values, roles.splits_in(splits), strict=True)) if splits else {}
    for line, image, found, split_cell, fields, group_cell in zip(  # noqa: B905 - some never end
        table.lines,
        images,
        labels,
        splits or itertools.repeat(""),
        zip(*kept, strict=True) if kept else itertools.repeat(()),
        group or itertools.repeat(""),
    ):
        split = split_of.get(split_cell)
        if isinstance(split, ValueError):
            cause = f"{quote(split_cell)} is no split"
            problem = Problem("bad cell", table.file, line, cause, f"Correct it: {split}.")
            yield Row(image, problem, line)
        else:
            yield Row(image, found, line, split, fields, group_cell)
