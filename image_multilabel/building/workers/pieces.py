"""Pieces: the files in which workers leave finished records, one for each batch.

A piece holds its records end to end, then an index of them, then the index's length and checksum.
Shards are written from pieces, and the build after a stopped one takes its images from them.
"""

import os
import struct
from typing import IO, Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from image_multilabel import storage
from image_multilabel.format.record import Feature

BUFFER_BYTES = 2**18

INDEX = np.dtype(
    [
        ("stored_height", "<i4"),
        ("stored_width", "<i4"),
        ("height", "<i4"),
        ("width", "<i4"),
        ("peak", "<f4"),
        ("lowest", "<f4"),
        ("notes", "<u2"),
        ("start", "<i8"),
        ("length", "<i8"),
        ("crc32c", "<u4"),
        ("image_start", "<i4"),
        ("image_length", "<i8"),
        ("key", "V32"),
    ]
)
"""Of each record. `image_start` counts from the record's start; `key` finds the image again."""

Index = NDArray[np.void]

_TRAILER = struct.Struct("<QI")
_MOST_OPEN = 8


def write_index(file: IO[bytes], index: Index) -> None:
    data = index.tobytes()
    file.write(data + _TRAILER.pack(len(data), google_crc32c.value(data)))


def read_index(path: str) -> Index | None:
    """None if the piece is torn or damaged."""
    try:
        end = storage.size(path) - _TRAILER.size
        with storage.open_file(path) as file:
            file.seek(max(0, end))
            length, checksum = _TRAILER.unpack(file.read(_TRAILER.size))
            file.seek(max(0, end - length))
            data = file.read(min(end, length))
        return np.frombuffer(data, INDEX) if google_crc32c.value(data) == checksum else None
    except (OSError, ValueError, struct.error):
        return None


def pixels(image: bytes, entry: np.void, feature: Feature) -> NDArray[Any]:
    """Decodes the image that an entry describes."""
    shape = int(entry["stored_height"]), int(entry["stored_width"]), feature.shape[-1]
    return np.asarray(feature._replace(shape=shape).decode([image]))


class PieceReader:
    """Reads stretches of pieces. A buffer helps only where they follow one another."""

    def __init__(self, *, buffered: bool = True) -> None:
        self._buffer_bytes = BUFFER_BYTES if buffered else 0
        self._files: dict[str, IO[bytes]] = {}

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def image(self, path: str, entry: np.void) -> bytes:
        """The image inside the record that an entry of the piece's index describes."""
        return self.read(
            path, int(entry["start"] + entry["image_start"]), int(entry["image_length"])
        )

    def read(self, path: str, start: int, length: int) -> bytes:
        if (file := self._files.get(path)) is None:
            if len(self._files) == _MOST_OPEN:
                self._files.pop(next(iter(self._files))).close()
            file = self._files[path] = storage.open_file(path, "rb", self._buffer_bytes)
        file.seek(start)
        if len(data := file.read(length)) < length:
            raise OSError(f"{os.path.basename(path)} was cut short during the build")
        return data
