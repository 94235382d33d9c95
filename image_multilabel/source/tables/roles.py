"""Finds the columns that name a table's images and splits."""

from image_multilabel.problems import SourceError, listing, quote
from image_multilabel.settings import SPLIT_SYNONYMS, split_name
from image_multilabel.source.files.text import IMAGE_NAME
from image_multilabel.source.labelling import Context, setting
from image_multilabel.source.splits.split_names import words
from image_multilabel.source.tables import layout, vocabulary
from image_multilabel.source.tables.table import Column, Table

_SAMPLE = 500
_FEW_ROWS = 5


def image_column(table: Table, context: Context) -> Column | None:
    """None if no column names any image."""
    folder = table.file.rpartition("/")[0]

    def matches(column: Column, step: int) -> int:
        cells = column.values[::step]
        return sum(bool(context.images.find(cell, folder)) for cell in cells if cell) * step

    if (name := context.settings.labels.image_column) is not None:
        column = table.find(name)
        found = column and any(context.images.find(cell, folder) for cell in column.values)
        return column if found else None

    candidates = [column for column in table.columns if _could_name_images(column, table)]
    scores = {column: matches(column, 1 + len(column.values) // _SAMPLE) for column in candidates}
    if not any(scores.values()):  # Only a few of the listed images may be here.
        scores = {column: matches(column, 1) for column in candidates}
    ranks = {column: _rank(column, table) for column, score in scores.items() if score}
    best = [column for column, rank in ranks.items() if rank == max(ranks.values())]
    best = [column for column in best if 2 * scores[column] > max(map(scores.__getitem__, best))]
    if not best:
        return None
    if layout.counts_rows(best[0]) and any(_rank(c, table) > ranks[best[0]] for c in candidates):
        return None  # Row numbers that fit "1.jpg" do not stand in for file names that fit nothing.
    for other in best[1:]:
        for first, second in zip(best[0], other, strict=True):
            if context.images.find(first, folder) != context.images.find(second, folder):
                raise SourceError.of(
                    "ambiguous labels",
                    table.file,
                    f"several columns name images: {listing(quote(c.name) for c in best)}",
                    f"Choose {setting('image_column', best[0].name)}",
                )
    return best[0]


def likely_image_column(table: Table) -> Column | None:
    """The column that is meant to name images, whether or not they are there."""
    best = max(table.columns, key=lambda column: _rank(column, table))
    return best if _rank(best, table) >= 2 and not vocabulary.names_labels(best.name) else None


def split_column(table: Table, context: Context) -> Column | None:
    if name := context.settings.splits.column:
        return table.find(name)
    labels = context.settings.labels
    for column in table.columns:
        if column.name in (*labels.columns, labels.tags_column):
            continue
        cells = {cell.lower() for cell in column.values[:100] if cell}
        known = cells & SPLIT_SYNONYMS.keys()
        if (
            vocabulary.names_held_out(column.name)
            or (vocabulary.names_splits(column.name) and known)
            or (column.name.lower() == "split" and not all(map(vocabulary.meaning, cells)))
            or (known == cells and len(known) > 1 and not vocabulary.names_labels(column.name))
        ):
            return column
    return None


def refuse_split_among_classes(table: Table, columns: list[Column], context: Context) -> None:
    """A 0/1 column "valid" may mark held-out rows. "train" is a vehicle, unless most have it."""
    names = [column.name for column in columns]
    if len(names) < 2 or context.settings.labels.columns or "invalid" in map(str.lower, names):
        return
    for column in (column for column in columns if column.name not in context.known_names):
        split = SPLIT_SYNONYMS.get(column.name.lower())
        if not split or not all(map(vocabulary.meaning, filter(None, column.values))):
            continue
        marked = column.rows_with(c for c in column.values if vocabulary.meaning(c) == "positive")
        if split != "train" or len(marked) > max(_FEW_ROWS, len(table.lines) * 2 / 3):
            raise SourceError.of(
                "ambiguous labels",
                table.file,
                f"the column {quote(column.name)} may be a class, or may give the splits",
                f"For splits, say so {setting('column', column.name, 'splits')}  "
                f"For a class, {setting('columns', names[:200])}",
            )


def splits_in(column: Column) -> list[str | ValueError]:
    """For each distinct cell, its split or why it is none."""
    flags = all(vocabulary.meaning(cell) for cell in column.values if cell)
    named = [SPLIT_SYNONYMS[word] for word in words(column.name) if word in SPLIT_SYNONYMS]

    def split_of(cell: str) -> str | ValueError:
        if vocabulary.names_held_out(column.name) or (flags and named):
            if cell and not vocabulary.meaning(cell):
                return ValueError("this column holds true or false")
            if named[0] == "train":
                return "train" if vocabulary.meaning(cell) == "positive" else "test"
            return named[0] if vocabulary.meaning(cell) == "positive" else "train"
        try:
            return split_name(cell)
        except ValueError as error:
            return error

    return [split_of(cell) for cell in column.values]


def _could_name_images(column: Column, table: Table) -> bool:
    """Classes and flags are numbers too, and would fit "0.jpg" and "1.jpg"."""
    if _rank(column, table) >= 3:
        return True
    if vocabulary.names_labels(column.name) or vocabulary.names_metadata(column.name):
        return False
    return column is table.columns[0] or not all(
        map(vocabulary.meaning, filter(None, column.values))
    )


def _rank(column: Column, table: Table) -> int:
    cells = column.values[:_SAMPLE]
    if 2 * sum(bool(IMAGE_NAME.search(cell)) for cell in cells) > len(cells):
        return 5 if vocabulary.names_images(column.name) else 4
    flags = len(cells) <= 4 and all(map(vocabulary.meaning, filter(None, cells)))
    if vocabulary.names_images(column.name) and (not flags or column is table.columns[0]):
        return 3
    if vocabulary.names_identifiers(column.name):
        return 2
    if not table.has_header:
        return 1 if column is table.columns[0] else 0
    return 0 if layout.counts_rows(column) else 1
