"""Spells labels and kept values as cells that read back the same, and are no formulas."""

import json
import math
from collections.abc import Sequence

from image_multilabel.labels import Labels, mask
from image_multilabel.source.files.text import tidy
from image_multilabel.source.labels import kept_columns
from image_multilabel.source.plan import Value

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
WORDS = {"yes": "positive", "no": "negative"}
"""The cells for labels that do not follow from a score and the threshold."""


def of_labels(
    labels: Labels[int], class_count: int, threshold: float | None, rest_unknown: bool | None
) -> dict[int, str]:
    """Cells by class. All of them if `rest_unknown` is None.

    Otherwise it says whether a class without a cell is unknown, and only the others get one.
    """
    known, positive, scores = mask(labels, class_count), set(labels.positive), dict(labels.scores)

    def cell(index: int) -> str:
        if not known[index]:
            return "?"
        if threshold is None:
            return "1" if index in positive else "0"
        score = scores.get(index, 0)
        if (score >= threshold) == (index in positive):
            return repr(score)
        return "yes" if index in positive else "no"

    if rest_unknown is None:
        return {index: cell(index) for index in range(class_count)}
    needed = {*(known == rest_unknown).nonzero()[0].tolist(), *positive, *scores}
    return {index: cell(index) for index in sorted(needed)}


def of_kept_column(values: Sequence[Value]) -> list[Value]:
    """Text that would not read back as it is becomes a JSON string, for `keep_quoted`."""
    texts = {value for value in values if isinstance(value, str)}
    like_numbers = kept_columns.type_of(texts) is not str

    def cell(value: Value) -> Value:
        if not isinstance(value, str):
            return "" if math.isnan(value) else value
        untidy = tidy(value) != value or not value.isprintable()
        if like_numbers or untidy or value.startswith(('"', *FORMULA_STARTS)):
            return json.dumps(value, ensure_ascii=untidy)
        return value

    return list(map(cell, values))
