"""Deals spooled records out to shards, and writes them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from image_multilabel import storage
from image_multilabel.writing import tfds_hooks
from image_multilabel.writing.examination import Spool
from image_multilabel.writing.tasks import SPOOL_BUFFER


class Piece(NamedTuple):
    """Records that follow one another in a spool."""

    path: str
    start: int
    lengths: NDArray[np.int64]
    is_whole_spool: bool


class Shard(NamedTuple):
    path: str
    pieces: list[Piece]

    def records(self, *, delete_spools: bool) -> Iterator[bytes]:
        """Deleting as it goes keeps the disk from holding the dataset twice."""
        for piece in self.pieces:
            with storage.open_file(piece.path, "rb", SPOOL_BUFFER) as spool:
                spool.seek(piece.start)
                yield from map(spool.read, piece.lengths.tolist())
            if delete_spools and piece.is_whole_spool and not storage.is_remote(piece.path):
                os.unlink(piece.path)


def deal(
    spools: Sequence[Spool], lengths: NDArray[np.int64], shard_lengths: Mapping[str, int]
) -> list[Shard]:
    """`lengths` has the bytes of each record; `shard_lengths` the records of each shard's path."""
    remaining = iter(spools)
    spool, used, row = Spool("", 0), 0, 0
    shards = []
    for path, wanted in shard_lengths.items():
        pieces = []
        while wanted:
            while used == spool.records:
                spool, used = next(remaining), 0
            taken = min(wanted, spool.records - used)
            start = int(lengths[row - used : row].sum())
            pieces.append(
                Piece(spool.path, start, lengths[row : row + taken], taken == spool.records)
            )
            wanted, used, row = wanted - taken, used + taken, row + taken
        shards.append(Shard(path, pieces))
    return shards


def write(file_format: str, shard: Shard, *, delete_spools: bool) -> str:
    """Returns the shard's SHA-256."""
    with storage.written_aside(shard.path) as aside:
        tfds_hooks.write_shard(
            os.fspath(aside), shard.records(delete_spools=delete_spools), file_format
        )
        return storage.sha256(aside)
