"""What `_generate_examples` is handed: a split's processed images, as TFDS's features take them."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from image_multilabel.building.process_images import ImageStage
from image_multilabel.building.workers import pieces
from image_multilabel.format.record import Example

_ARRAY_BYTES_TO_CACHE = 2**25


class ExampleReader:
    """Reads the values of a processed image back from its piece."""

    def __init__(self, stage: ImageStage) -> None:
        self.stage = stage
        self._schema = schema = stage.recipe.schema
        self._pieces = pieces.PieceReader()
        remembered = _ARRAY_BYTES_TO_CACHE // (12 * schema.class_count + 1000)
        self._labels_and_size = functools.lru_cache(remembered)(schema.labels_and_size)

    def close(self) -> None:
        self._pieces.close()

    def values(self, row: int) -> Example:
        """Its arrays are shared with other examples, and must not be written to."""
        stage = self.stage
        planned, entry = stage.examples[row], stage.index[row]
        image: Any = self._pieces.image(stage.pieces[stage.piece_of[row]], entry)
        if self._schema.holds_arrays:
            image = pieces.pixels(image, entry, self._schema.features["image"])
        return {
            "image": image,
            "filename": planned.filename,
            **self._labels_and_size(planned.labels, int(entry["height"]), int(entry["width"])),
            **dict(zip(self._schema.kept_columns, planned.fields, strict=True)),
        }


class LazyExample(Mapping[str, Any]):
    """A read-only example. Unless its image or labels are looked at, they stay on disk."""

    __slots__ = ("_filename", "_reader", "row")

    def __init__(self, row: int, filename: str, reader: ExampleReader) -> None:
        self.row, self._filename, self._reader = row, filename, reader

    def __getitem__(self, name: str) -> Any:
        return self._filename if name == "filename" else self._reader.values(self.row)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reader.stage.recipe.schema.features)

    def __len__(self) -> int:
        return len(self._reader.stage.recipe.schema.features)


class EditableExample(dict[str, Any]):
    """An example for a subclass: an ordinary dict, which can tell whether it has been edited."""

    __slots__ = ("_original", "row")

    def __init__(self, row: int, values: Example) -> None:
        self.row, self._original = row, values
        for name, value in values.items():
            self[name] = value.copy() if isinstance(value, np.ndarray) else value

    def is_untouched(self) -> bool:
        return len(self) == len(self._original) and all(
            (value := self.get(name)) is original or equal_arrays(value, original)
            for name, original in self._original.items()
        )


class SplitExamples:
    """Iterating it has the workers process the split's images. Unreadable ones are left out."""

    def __init__(self, rows: Sequence[int], reader: ExampleReader, *, editable: bool) -> None:
        self._rows, self._reader, self._editable = rows, reader, editable

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        reader, stage = self._reader, self._reader.stage
        for rows, _, _ in stage.process(self._rows):
            for row in rows:
                stage.latest = filename = stage.examples[row].filename
                if self._editable:
                    yield EditableExample(row, reader.values(row))
                else:
                    yield LazyExample(row, filename, reader)


def untouched_row(example: object) -> int | None:
    """The row of an example that is still as the source gave it."""
    if type(example) is LazyExample:
        return example.row
    return example.row if type(example) is EditableExample and example.is_untouched() else None


def equal_arrays(first: Any, second: Any) -> bool:
    return (
        type(first) is type(second) is np.ndarray
        and first.shape == second.shape
        and first.dtype == second.dtype
        and first.tobytes() == second.tobytes()
    )
