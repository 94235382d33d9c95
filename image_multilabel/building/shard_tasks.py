"""What a worker does to write one shard."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from image_multilabel import storage
from image_multilabel.building import pieces


class Shard(NamedTuple):
    path: str
    pieces: dict[int, str]
    spans: NDArray[np.int64]
    """For each record: its piece, its start in that, and its length."""


def write_shard(writer: Any, shard: Shard) -> str:
    """Writes it with TFDS's `_example_writer`, and returns its SHA-256."""
    with storage.written_aside(shard.path) as aside:
        writer.write(os.fspath(aside), enumerate(_records(shard)))
        return storage.sha256(aside)


def _records(shard: Shard) -> Iterator[bytes]:
    with closing(pieces.PieceReader()) as reader:
        for piece, start, length in shard.spans.tolist():
            yield reader.read(shard.pieces[piece], start, length)
