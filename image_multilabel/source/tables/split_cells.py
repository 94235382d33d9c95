"""Reads the cells of a column that gives splits."""

from image_multilabel.settings import SPLIT_SYNONYMS, split_name
from image_multilabel.source.splits.split_names import words
from image_multilabel.source.tables import vocabulary
from image_multilabel.source.tables.table import Column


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
