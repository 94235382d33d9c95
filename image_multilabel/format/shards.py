"""Reads single records out of shards, without TensorFlow."""

import bisect
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import google_crc32c

from image_multilabel import storage
from image_multilabel.problems import SourceError
from image_multilabel.versions import integrity

_FRAME_HEADER_BYTES = 12


class Place(NamedTuple):
    """Where a record lies: the manifest's columns of the same names."""

    shard: str
    index_in_shard: int
    offset: int
    length: int
    crc32c: int


PLACE_COLUMNS = ("shard", "index", "offset", "length", "crc32c")


class ShardReader:
    """Safe to pickle and to use after a fork."""

    def __init__(self, folder: storage.PathLike, file_format: str) -> None:
        self._folder = os.fspath(folder)
        self._format = file_format
        self._open_shards: dict[tuple[int, str], Callable[[int], bytes]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardReader, (self._folder, self._format)

    def read(self, place: Place) -> bytes:
        """The manifest's checksum, unlike the shard's own, also notices a swapped shard."""
        path = f"{self._folder}/{os.path.basename(place.shard)}"
        try:
            record = self._read(path, place)
        except FileNotFoundError:
            raise SourceError([integrity.missing(path)]) from None
        except (OSError, RuntimeError, ValueError, IndexError):
            record = b""
        if google_crc32c.value(record) != place.crc32c:
            number = place.index_in_shard + 1
            cause = f"record {number} is damaged, or the version was replaced since it was opened"
            raise SourceError([integrity.damaged(path, cause)])
        return record

    def _read(self, path: str, place: Place) -> bytes:
        if self._format == "tfrecord":
            with storage.open_file(path) as file:
                file.seek(place.offset + _FRAME_HEADER_BYTES)
                return file.read(place.length)
        key = os.getpid(), path
        if key not in self._open_shards:
            opener = _open_parquet if self._format == "parquet" else _open_array_record
            self._open_shards[key] = opener(path)
        return self._open_shards[key](place.index_in_shard)


def _open_array_record(path: str) -> Callable[[int], bytes]:
    from array_record.python.array_record_module import ArrayRecordReader

    reader = ArrayRecordReader(path, "readahead_buffer_size:0,max_parallelism:0")
    return lambda index: bytes(reader.read([index])[0])


def _open_parquet(path: str) -> Callable[[int], bytes]:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(path)
    sizes = [about.row_group(group).num_rows for group in range(about.num_row_groups)]
    starts = [0, *itertools.accumulate(sizes)]

    @functools.lru_cache(maxsize=1)
    def records_of(group: int) -> Any:
        return pyarrow.parquet.ParquetFile(path, metadata=about).read_row_group(group)[0]

    def read(index: int) -> bytes:
        group = bisect.bisect_right(starts, index) - 1
        return bytes(records_of(group)[index - starts[group]].as_py())

    return read
