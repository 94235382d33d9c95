"""What a worker does to write one shard."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from image_multilabel import storage
from image_multilabel.building.workers import pieces

_BLOCK_BYTES = 2**25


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
    """Records lie scattered over the pieces, so a block of them is read in the disk's order."""
    blocks = np.cumsum(shard.spans[:, 2]) // _BLOCK_BYTES
    with closing(pieces.PieceReader(buffered=False)) as reader:
        for spans in np.split(shard.spans, np.flatnonzero(np.diff(blocks)) + 1):
            records = [b""] * len(spans)
            order = np.lexsort((spans[:, 1], spans[:, 0]))
            for place, (piece, start, length) in zip(
                order.tolist(), spans[order].tolist(), strict=True
            ):
                records[place] = reader.read(shard.pieces[piece], start, length)
            yield from records
