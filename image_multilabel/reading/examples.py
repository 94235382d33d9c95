"""Random access to examples as NumPy values, without TensorFlow."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

from image_multilabel.format import example_proto
from image_multilabel.format.record import Example
from image_multilabel.versions.stored import Stored


class Examples(Sequence[Example]):
    """Some rows of a version. Pickles small; each process opens the files for itself."""

    def __init__(self, stored: Stored, rows: Sequence[int], fingerprint: str = "") -> None:
        self._stored = stored
        self._rows = rows
        self._fingerprint = fingerprint or stored.metadata.fingerprint

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling reads no file: a pool would wait for ever for a worker that fails in it.
        return Examples, (self._stored, self._rows, self._fingerprint)

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint, so it holds no address.
        return f"<{len(self)} examples of {self._stored.full_name}, {self._fingerprint[:12]}>"

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> "Examples": ...

    def __getitem__(self, index: int | slice) -> "Example | Examples":
        if isinstance(index, slice):
            return Examples(self._stored, self._rows[index], self._fingerprint)
        record = self._stored.record(self._rows[operator.index(index)])
        example = self._stored.schema.decode(example_proto.parse(record))
        if self._stored.metadata.added_features:
            example |= self._added_features.decode(record)
        return dict(sorted(example.items()))

    @cached_property
    def _added_features(self) -> Any:
        return added_features(self._stored, self._stored.metadata.added_features)


def added_features(stored: Stored, names: Sequence[str]) -> Any:
    from image_multilabel.tfds_compat.features import AddedFeatures  # It imports TFDS.

    features = AddedFeatures.stored_in(stored.path, names)
    stored.check_description()
    return features
