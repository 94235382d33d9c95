"""Reads labels that say yes or no to each class: a 0/1 field for each, or a vector."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from image_multilabel.extract.foreign_record import ForeignRecord
from image_multilabel.extract.label_reading import ForeignLabels
from image_multilabel.labels import Labels
from image_multilabel.problems import count

_FLAGS = {1: 1, 0: 0, -1: -1, b"1": 1, b"0": 0, b"-1": -1}


def fields_among(records: list[ForeignRecord], keys: Iterable[str]) -> list[str]:
    """The fields that have at most one flag in every record."""
    return [key for key in keys if all(_is_flag(r.fields.get(key, [])) for r in records)]


def read_fields(records: list[ForeignRecord], keys: Sequence[str]) -> ForeignLabels:
    rows = []
    for record in records:
        fields = [record.fields.get(key, []) for key in keys]
        for key, values in zip(keys, fields, strict=True):
            if not _is_flag(values):
                raise record.error(
                    f"has neither 0 nor 1 in `{key}`, which is taken for one class",
                    "Name the field of the labels, or only the classes' fields, with --label-key.",
                )
        rows.append([_FLAGS.get(values[0]) if values else None for values in fields])
    return read_vectors(rows, list(keys))


def read_vectors(rows: Sequence[Sequence[int | None] | None], names: list[str]) -> ForeignLabels:
    """None is unknown. So is -1 beside 0; where there is no 0, it is negative."""
    used = {flag for row in rows for flag in row or ()}
    unsure = {None, -1} if 0 in used else {None}
    labels: list[Labels[int] | None] = []
    for row in rows:
        positive = tuple(place for place, flag in enumerate(row or ()) if flag == 1)
        unknown = tuple(place for place, flag in enumerate(row or ()) if flag in unsure)
        unlabelled = row is None or len(unknown) == len(names)
        labels.append(None if unlabelled else Labels(positive, unknown=unknown))
    warnings = []
    if -1 in used:
        warnings.append(f"-1 is taken for {'unknown' if -1 in unsure else 'negative'}.")
    if gaps := sum(None in (row or ()) for row in rows):
        warnings.append(f"classes without a value, in {count(gaps, 'record')}, are unknown.")
    return ForeignLabels(names, labels, warnings)


def _is_flag(values: Any) -> bool:
    if not isinstance(values, list) or len(values) > 1:
        return False
    return all(v in _FLAGS or (isinstance(v, float) and math.isnan(v)) for v in values)
