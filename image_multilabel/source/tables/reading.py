"""Turns a table into a Labelling."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError, listing, quote
from image_multilabel.source.labelling import Context, Labelling, LabelRows
from image_multilabel.source.splits import split_names
from image_multilabel.source.tables import cells, join, layout, roles, vocabulary
from image_multilabel.source.tables.table import Column, Table


class Columns(NamedTuple):
    """What each column of a table is for."""

    table: Table
    images: Column
    splits: Column | None
    labels: layout.Wide | layout.Tags | None = None
    """None in a table that only lists images."""
    joined: join.Joined | None = None
    kept: Sequence[Column] = ()
    group: Column | None = None

    @property
    def label_table(self) -> Table:
        return self.joined.second if self.joined else self.table

    @property
    def key(self) -> Column:
        """What the labels belong to."""
        return self.joined.key if self.joined else self.images


def assign(table: Table, images: Column, context: Context) -> Columns:
    settings = context.settings
    found = Columns(table, images, None)
    if settings.labels.join:
        joined = join.join(table, images, settings.labels.join, context)
        images = joined.first.columns[table.columns.index(images)]
        found = Columns(joined.first, images, None, joined=joined)

    def named(name: str, setting: str) -> Column:
        return found.table.find(name) or found.label_table.column(name, setting)

    splits = roles.split_column(found.table, context) or roles.split_column(
        found.label_table, context
    )
    kept = [named(name, "keep") for name in settings.labels.keep]
    group_by = settings.splits.group_by
    group = named(group_by, "group_by") if isinstance(group_by, str) else None
    taken = {column for column in (images, found.key, splits, group, *kept) if column}
    labels = layout.choose(found.label_table, found.key, taken, settings.labels)
    if isinstance(labels, layout.Wide) and not splits:
        roles.refuse_split_among_classes(found.label_table, labels.columns, context)
    return found._replace(splits=splits, labels=labels, kept=kept, group=group)


def read_all(tables: Sequence[Columns], context: Context) -> list[Labelling]:
    settings = context.settings
    if tables and settings.splits.column and not any(one.splits for one in tables):
        tables[0].table.column(settings.splits.column, "splits.column")
    # Judged apart, "sea lion" could be one class in train.csv and two in val.csv.
    tagged = [(one.key, one.labels) for one in tables if isinstance(one.labels, layout.Tags)]
    file = next((one.label_table.file for one in tables if isinstance(one.labels, layout.Tags)), "")
    style = cells.tag_style(tagged, file, settings.labels, context.known_names)
    return [_read(one, style, context) for one in tables]


def _read(columns: Columns, style: cells.TagStyle, context: Context) -> Labelling:
    table, labelled, chosen = columns.table, columns.label_table, columns.labels
    if chosen is None:
        return _splits_only(columns)
    if isinstance(chosen, layout.Wide):
        found = cells.read_wide(labelled, chosen, context.settings.labels)
    else:
        found = cells.read_tags(labelled, chosen, columns.key, style, context.settings.labels)
    bad = cells.misfits(table, short_is_fine=False) | found.bad if columns.joined else found.bad

    parts = [f"images in {quote(columns.images.name)}", found.description]
    if columns.joined:
        parts[-1] += f" of {labelled.file}"
    parts += filter(None, [table.description, "" if table.has_header else "no header"])
    if columns.splits:
        parts.append(f"splits in {quote(columns.splits.name)}")
    used = {columns.key, columns.splits, columns.group, *columns.kept, *chosen.columns}
    if left_out := [c.name or "(no name)" for c in labelled.columns if c not in used]:
        parts.append(f"columns left out: {listing(left_out, 30)}")
    rows = _rows(columns, found.labels, bad)
    if columns.joined:
        rows = rows.followed_by(LabelRows.of(columns.joined.unpartnered))
    split = _own_split(table)
    return Labelling(table.file, rows, "; ".join(parts), split, found.classes, found.rows_add_up)


def _splits_only(columns: Columns) -> Labelling:
    file, own_split = columns.table.file, _own_split(columns.table)
    if not columns.splits and vocabulary.names_split_table(file):
        _refuse_numbered_splits(columns)
    if not columns.splits and not own_split:
        return Labelling(file, LabelRows.of([]), "no labels; not used", has_labels=False)
    rows = _rows(columns, [None] * len(columns.table.lines), {})
    return Labelling(file, rows, "no labels; gives splits", own_split, has_labels=False)


def _refuse_numbered_splits(columns: Columns) -> None:
    others = [column for column in columns.table.columns if column is not columns.images]
    if (
        len(others) == 1
        and len(numbers := others[0].values) in (2, 3)
        and "".join(numbers).isdigit()
    ):
        raise SourceError.of(
            "ambiguous labels",
            columns.table.file,
            f"it seems to give the splits as numbers: {listing(sorted(numbers))}",
            "Write train, validation or test in their place, or name the tables to use in "
            "`files` under [labels].",
        )


def _own_split(table: Table) -> str | None:
    return split_names.of_name(table.sheet) or split_names.of_label_file(table.file)


def _rows(
    columns: Columns, labels: Sequence[Labels[str] | None], bad: Mapping[int, Problem]
) -> LabelRows:
    size = len(columns.table.lines)
    splits, bad_splits = _splits(columns.table, columns.splits)
    checked: list[Labels[str] | Problem | None] = list(labels)
    for row, problem in {**bad, **bad_splits}.items():
        checked[row] = problem
    fields = list(zip(*columns.kept, strict=True)) if columns.kept else [()] * size
    groups = list(columns.group) if columns.group else [""] * size
    return LabelRows(list(columns.images), checked, columns.table.lines, splits, fields, groups)


def _splits(table: Table, column: Column | None) -> tuple[list[str | None], dict[int, Problem]]:
    """The split of each row, and the problem of each row whose cell is no split."""
    if not column:
        return [None] * len(table.lines), {}
    split_of = dict(zip(column.values, roles.splits_in(column), strict=True))
    valid = {cell: split for cell, split in split_of.items() if isinstance(split, str)}
    problems = {}
    for row in column.rows_with(split_of.keys() - valid.keys()):
        cell = column.values[column.codes[row]]
        cause, remedy = f"{quote(cell)} is no split", f"Correct it: {split_of[cell]}."
        problems[row] = Problem("bad cell", table.file, table.lines[row], cause, remedy)
    return list(map(valid.get, column)), problems
