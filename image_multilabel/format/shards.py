"""Reads single records out of shards, without TensorFlow."""

import bisect
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import google_crc32c

from image_multilabel import storage


class Place(NamedTuple):
    """Where a record lies, and the checksum that it must have."""

    path: str
    file_format: str
    number: int
    """Its place in the file, from 0."""
    start: int
    """Its first byte, in a format that stores records as they are."""
    length: int
    crc32c: int


class ShardReader:
    """Safe to use after a fork."""

    def __init__(self) -> None:
        self._open_shards: dict[tuple[int, str], Callable[[int], bytes]] = {}

    def read(self, place: Place) -> bytes | None:
        """None if the record is missing, damaged, or another than `place` describes."""
        try:
            record = self._read(place)
        except (OSError, RuntimeError, ValueError, IndexError):
            return None
        return record if record and google_crc32c.value(record) == place.crc32c else None

    def _read(self, place: Place) -> bytes:
        if place.file_format not in _OPENERS:
            with storage.open_file(place.path, "rb", 0) as file:
                file.seek(place.start)
                return file.read(place.length)
        key = os.getpid(), place.path
        if key not in self._open_shards:
            self._open_shards[key] = _OPENERS[place.file_format](place.path)
        return self._open_shards[key](place.number)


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


_OPENERS = {"array_record": _open_array_record, "parquet": _open_parquet}
