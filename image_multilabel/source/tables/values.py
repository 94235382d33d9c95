"""Reads cells as positive, negative or unknown."""

from collections.abc import Collection, Sequence

from image_multilabel.problems import Problem, SourceError, quote
from image_multilabel.settings import LabelSettings, Meaning, toml_value
from image_multilabel.source.tables import vocabulary
from image_multilabel.source.tables.table import Column, Table

BLANK = ""
_IN_DOUBT = ("-1", BLANK)


class Values:
    """What cells mean: `labels.values` first, then the usual words."""

    def __init__(self, settings: LabelSettings) -> None:
        self._given = settings.values
        self._by_key = {vocabulary.value_key(cell): m for cell, m in settings.values.items()}

    def given(self, cell: str) -> Meaning | None:
        return self._given.get(cell) or self._by_key.get(vocabulary.value_key(cell))

    def of(self, cell: str) -> Meaning | None:
        """None for a bad cell. Call `refuse_doubt` on the table first."""
        in_doubt = vocabulary.value_key(cell) in _IN_DOUBT
        return self.given(cell) or vocabulary.meaning(cell) or ("negative" if in_doubt else None)

    def refuse_doubt(self, table: Table, columns: Sequence[Column], *, gaps: bool = False) -> None:
        """Blank or -1 is negative only where nothing else is. `gaps`: some labels have no row."""
        found: dict[str, tuple[Column, str]] = {}
        for column in columns:
            for cell in column.values:
                short_rows_only = cell == BLANK and table.misfits.keys() >= set(
                    column.rows_with([cell])
                )
                if not short_rows_only and self.of(cell) == "negative":
                    found.setdefault(vocabulary.value_key(cell), (column, cell))
        negatives = found.keys() | ({BLANK} if gaps and self.of(BLANK) == "negative" else set())
        undecided = [key for key in _IN_DOUBT if key in negatives and not self.given(key)]
        if len(negatives) < 2 or not undecided:
            return
        problems = []
        remedy = f"To settle it, {ask(undecided)}"
        for key in undecided:
            if key in found:
                column, cell = found[key]
                line = table.lines[column.rows_with([cell])[0]]
                subject = f"{quote(cell) if cell else 'a blank'} in column {quote(column.name)}"
            else:
                line, subject = None, "a class that has no row for an image"
            cause = f"{subject} may mean negative or unknown, since the table has other negatives"
            problems.append(Problem("ambiguous labels", table.file, line, cause, remedy))
        raise SourceError(problems)


def ask(cells: Collection[str]) -> str:
    pairs = ", ".join(f'{toml_value(cell)} = "unknown"' for cell in cells)
    return (
        'say "positive", "negative" or "unknown" under [labels] in dataset.toml: '
        f"values = {{ {pairs} }}"
    )
