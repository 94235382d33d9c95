"""Random access to examples as NumPy values, without TensorFlow."""

import io
import operator
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from image_multilabel.format import example_proto
from image_multilabel.format.shards import ShardReader
from image_multilabel.images.picture import to_pixels
from image_multilabel.versions.stored import Stored

Example = dict[str, Any]


class Examples(Sequence[Example]):
    """Some rows of a version. Pickles small; each process opens the files for itself."""

    def __init__(self, stored: Stored, rows: Sequence[int]) -> None:
        self._stored = stored
        self._rows = rows
        self._fingerprint = stored.metadata["fingerprint"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Examples, (self._stored, self._rows)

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
            return Examples(self._stored, self._rows[index])
        return self._decode(example_proto.parse(self.record(index)))

    def record(self, index: int) -> bytes:
        """The serialised tf.train.Example, checked against the manifest."""
        return self._shards.read(self._stored.place(self._rows[operator.index(index)]))

    @cached_property
    def _shards(self) -> ShardReader:
        return ShardReader(self._stored.path, self._stored.file_format)

    def _decode(self, features: dict[str, list[Any]]) -> Example:
        example: Example = {}
        for name, values in sorted(features.items()):
            if name == "image":
                example[name] = self._pixels(values[0])
            elif name in ("labels", "label_mask"):
                packed = isinstance(values[0], bytes)
                vector = np.frombuffer(zlib.decompress(values[0]), "<f4") if packed else values
                example[name] = np.array(vector, np.float32)
            elif isinstance(values[0], bytes):
                example[name] = values[0].decode()
            elif isinstance(values[0], float):
                example[name] = np.float32(values[0])
            else:
                example[name] = (np.int32 if name in ("height", "width") else np.int64)(values[0])
        return example

    def _pixels(self, data: bytes) -> NDArray[np.uint8]:
        shape = self._stored.metadata["image_shape"]
        if self._stored.is_raw:
            return np.frombuffer(data, np.uint8).reshape(shape).copy()
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
            return to_pixels(image.convert("L" if shape[2] == 1 else "RGB"))
