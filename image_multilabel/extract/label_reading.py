"""What comes of reading another tool's labels: the labels, or a doubt with its answers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from natsort import natsorted

from image_multilabel.extract.foreign_record import ForeignRecord
from image_multilabel.labels import Labels

Answer = dict[str, str]
"""Flags that might settle a doubt, by their names in `ExtractOptions`."""

AS_IDS = {"label_kind": "ids"}
AS_VECTOR = {"label_kind": "multi-hot"}
AS_NAMES = {"label_kind": "names"}
AS_PLACES = {"label_kind": "places"}


class ForeignLabels(NamedTuple):
    class_names: list[str]
    labels: list[Labels[int] | None]
    """For each record. None if it is unlabelled."""
    warnings: Sequence[str] = ()
    one_each: bool = False
    """Whether the way in which they are stored gives each image one class."""
    doubt: "LabelDoubtError | None" = None
    """Another reading that is possible, and less likely."""


class LabelDoubtError(Exception):
    """The labels have several readings. `cause` follows "record N" in a sentence."""

    def __init__(self, record: ForeignRecord, cause: str, *answers: Answer) -> None:
        super().__init__(cause)
        self.record, self.cause, self.answers = record, cause, answers


def of_names(rows: Sequence[Collection[str] | None]) -> ForeignLabels:
    names = natsorted({name for row in rows for name in row or () if name})
    index = {name: place for place, name in enumerate(names)}
    labels = [
        None if row is None else Labels(tuple(sorted({index[name] for name in row if name})))
        for row in rows
    ]
    return ForeignLabels(names, labels)


def of_places(
    key: str, records: list[ForeignRecord], rows: Sequence[Sequence[object] | None]
) -> ForeignLabels:
    """A class for each value at each place of a list, such as `label[0]=2`."""
    length = len(next(filter(None, rows), ()))
    for record, row in zip(records, rows, strict=True):
        if row and len(row) != length:
            cause = f"has a list of {len(row)} in `{key}`, and an earlier one a list of {length}"
            raise LabelDoubtError(record, cause, AS_IDS, AS_NAMES)
    return of_names(
        [
            None if row is None else [f"{key}[{place}]={value}" for place, value in enumerate(row)]
            for row in rows
        ]
    )
