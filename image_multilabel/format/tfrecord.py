"""TFRecord framing: each record is preceded by its length, and both have a checksum."""

import functools
import struct
from collections.abc import Iterable, Iterator
from typing import IO

import google_crc32c

from image_multilabel import limits, storage

HEADER_BYTES = 12
FRAME_BYTES = HEADER_BYTES + 4

_CRC_MASK = 0xA282EAD8
_BUFFER_BYTES = 2**20


class FrameError(Exception):
    """A record cannot be taken out of its frame. The text follows "record N" in a sentence."""


class HeaderError(FrameError):
    """The bytes where a record should start are not a frame's header."""


class LengthError(FrameError):
    """The record is too long to be read."""


class TFRecordWriter:
    """Stands in for TFDS's ExampleWriter: the same bytes, without importing TensorFlow."""

    file_format = "tfrecord"

    def write(self, path: storage.PathLike, examples: Iterable[tuple[object, bytes]]) -> None:
        with storage.open_file(path, "wb", _BUFFER_BYTES) as file:
            for _, record in examples:
                file.writelines((_header(len(record)), record, _masked_crc(record)))


def read(file: IO[bytes]) -> Iterator[bytes]:
    """Each record of a file, checked. Raises FrameError."""
    while header := file.read(HEADER_BYTES):
        if not is_header(header):
            raise HeaderError("is damaged")
        if (length := int.from_bytes(header[:8], "little")) > limits.FILE_BYTES:
            raise LengthError(f"has {length:,} bytes, past the limit of {limits.FILE_BYTES:,}")
        record = file.read(length)
        if _masked_crc(record) != file.read(4):
            fault = "is cut short" if len(record) < length else "fails its checksum"
            raise FrameError(f"is damaged: it {fault}")
        yield record


def is_header(header: bytes) -> bool:
    return _masked_crc(header[:8]) == header[8:]


@functools.lru_cache(2**14)
def _header(length: int) -> bytes:
    packed = length.to_bytes(8, "little")
    return packed + _masked_crc(packed)


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _CRC_MASK) & 0xFFFFFFFF)
