"""Decides which columns of a table are its labels."""

from collections.abc import Collection, Sequence

from image_multilabel.settings import LabelSettings
from image_multilabel.source.tables import kinds, vocabulary
from image_multilabel.source.tables.infer import class_columns, questions
from image_multilabel.source.tables.spec import Tags, Wide
from image_multilabel.source.tables.table import Column, Table
from image_multilabel.source.tables.values import Values

_AS_SET = "dataset.toml says so"


def choose(
    table: Table, key: Column, taken: Collection[Column], settings: LabelSettings
) -> Wide | Tags | None:
    """`key` says what is labelled. None if only columns `taken` for other uses could be labels."""
    if settings.columns:
        return Wide(tuple(table.find_all(settings.columns)), _AS_SET)
    value = table.column(settings.value_column, "value_column") if settings.value_column else None
    rest = [column for column in table.columns if column not in taken and column is not value]
    masks = list(filter(kinds.is_mask, rest))
    free = candidates(rest, table)
    numbered = _numbered_labels(free, settings)
    flags = class_columns.of_flags([c for c in free if c not in numbered], settings)
    if settings.threshold is not None:
        flags = class_columns.of_scores(free, flags, settings.threshold)
    if settings.tags_columns:
        named = table.find_all(settings.tags_columns)
        flags = [flag for flag in flags if flag not in named]
        return Tags(tuple(named), _AS_SET, value or _value_column(flags, masks, key, named[0]))

    flagged = set(flags)
    others = [
        column
        for column in free
        if column not in flagged
        and any(column.values)
        and not vocabulary.names_metadata(column.name)
    ]
    if len(flags) == 1 and class_columns.holds_class_ids(flags[0], table, settings):
        flags, others = [], sorted([*flags, *others], key=table.columns.index)
    shares = list(filter(kinds.are_shares, others))
    rivals = _tag_columns([c for c in others if c not in shares], beside_classes=len(flags))

    if len(rivals) == len(flags) == 1 and not value and _value_column(flags, [], key, rivals[0]):
        return Tags((rivals[0],), "its rows have a value each", flags[0])
    if not rivals and len(shares) > sum(not kinds.are_shares(flag) for flag in flags):
        raise questions.no_threshold(table, [c for c in free if c in flagged or c in shares])
    if flags and not value:
        differing = [r for r in rivals if not class_columns.say_the_same(flags, r, settings)]
        if differing:
            raise questions.several_could_be(table, key, flags, differing)
        class_columns.refuse_bad_names(table, flags)
        return Wide(tuple(flags), "they hold positives and negatives")
    if numbered and set(rivals) <= set(numbered):
        return Tags(tuple(numbered), "they are numbered labels", value)
    if len(rivals) > 1:
        raise questions.several_could_be(table, key, [], rivals)
    if not rivals:
        return None
    [column] = rivals
    if not value and kinds.commonly_repeats(key, column):
        for score in (c for c in others if c is not column and vocabulary.names_values(c.name)):
            raise questions.rows_may_not_count(table, column, score)
    by_name = vocabulary.names_labels(column.name)
    reason = "its heading says so" if by_name else "no other column is as likely"
    return Tags((column,), reason, value or _value_column([], masks, key, column))


def candidates(columns: Sequence[Column], table: Table) -> list[Column]:
    """The columns but for row numbers, folds, boxes, masks and the like."""
    boxes = kinds.box_columns(columns, has_header=table.has_header)
    return [
        column
        for column in columns
        if column not in boxes
        and not kinds.counts_rows(column)
        and not vocabulary.names_bookkeeping(column.name)
        and not kinds.is_mask(column)
    ]


def _numbered_labels(columns: Sequence[Column], settings: LabelSettings) -> list[Column]:
    """label1, label2 and so on, if they hold names. Numbers there may be votes or flags."""
    named = [c for c in columns if c.name[-1:].isdigit() and vocabulary.names_labels(c.name)]
    if not kinds.are_numbered_labels([column.name for column in named]):
        return []
    values = Values(settings)
    cells = {cell for column in named for cell in column.values[: kinds.SAMPLE] if cell}
    names = {cell for cell in cells if not values.of(cell) and vocabulary.number(cell) is None}
    are_flags = all(map(vocabulary.likely_meaning, names))
    return named if 2 * len(names) > len(cells) and not are_flags else []


def _value_column(
    flags: Sequence[Column], masks: Sequence[Column], key: Column, labels: Column
) -> Column | None:
    """Named so; or without it, most images would have every class."""
    if named := next((flag for flag in flags if vocabulary.names_values(flag.name)), None):
        return named
    with_gaps = [mask for mask in masks if not set(mask.values).isdisjoint(kinds.NO_MASK)]
    varying = [column for column in (*flags, *with_gaps) if kinds.commonly_repeats(key, column)]
    return varying[0] if len(varying) == 1 and kinds.lists_every_class(key, labels) else None


def _tag_columns(columns: list[Column], beside_classes: int) -> list[Column]:
    """The columns that could be the labels. The more class columns, the more it takes."""
    named = [column for column in columns if vocabulary.names_labels(column.name)]
    likely = [column for column in columns if column in named or kinds.has_recurring_tags(column)]
    if named or beside_classes > 1:
        return likely
    textual = [c for c in columns if c in likely or not (kinds.is_numeric(c) or kinds.is_unique(c))]
    if textual or beside_classes:
        return textual
    return [c for c in columns if not (kinds.is_unique(c) and vocabulary.names_identifiers(c.name))]
