"""Reads TFRecord and .npz files of unknown make as records of named fields."""

import gzip
import itertools
import os
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, cast

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from image_multilabel import limits, storage
from image_multilabel.problems import SourceError, listing
from image_multilabel.settings import SPLIT_SYNONYMS
from image_multilabel.source import split_names
from image_multilabel.versions import example_proto

_CRC_MASK = 0xA282EAD8
_CLASS_NAME_KEYS = ("class_names", "label_names", "classes", "fine_label_names")


class Record(NamedTuple):
    file: str
    number: int
    """From 1."""
    split: str
    fields: dict[str, Any]
    """Lists of bytes, ints or floats. The pixels of an .npz are an array."""
    class_names: tuple[str, ...] = ()

    def error(self, cause: str, remedy: str) -> SourceError:
        return SourceError.of("bad record", self.file, f"record {self.number} {cause}", remedy)


def read(path: str) -> Iterator[Record]:
    with storage.open_file(path) as file:
        start = file.read(12)
        file.seek(0)
        if start.startswith(b"PK\x03\x04") and not _is_frame_header(start):
            yield from _npz_records(path, file)
        elif start.startswith(b"\x1f\x8b") and not _is_frame_header(start):
            yield from _tfrecords(path, cast(IO[bytes], gzip.GzipFile(fileobj=file)))
        else:
            yield from _tfrecords(path, file)


def _split_of(path: str) -> str:
    name = os.path.basename(path)
    tfds_shard = re.fullmatch(r"\w+-([a-z0-9][\w-]*)\.tfrecord-\d+-of-\d+", name)
    if tfds_shard:
        return SPLIT_SYNONYMS.get(tfds_shard[1].lower(), tfds_shard[1].lower())
    folder = os.path.basename(os.path.dirname(path)).lower()
    return split_names.of_name(name) or SPLIT_SYNONYMS.get(folder, "train")


def _tfrecords(path: str, file: IO[bytes]) -> Iterator[Record]:
    split = _split_of(path)
    for number in itertools.count(1):
        record = Record(path, number, split, {})
        try:
            if not (header := file.read(12)):
                return
            if not _is_frame_header(header):
                what = "is damaged" + (
                    ", or this is no TFRecord or .npz file" if number == 1 else ""
                )
                raise record.error(what, "Copy the file again from where it came.")
            if (length := int.from_bytes(header[:8], "little")) > limits.FILE_BYTES:
                cause = f"has {length:,} bytes, past the limit of {limits.FILE_BYTES:,}"
                raise record.error(cause, "Leave this file out.")
            data = file.read(length)
            if _masked_crc(data) != file.read(4):
                fault = "is cut short" if len(data) < length else "fails its checksum"
                raise record.error(
                    f"is damaged: it {fault}", "Copy the file again from where it came."
                )
            fields = example_proto.parse(data)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise record.error(
                f"is damaged: {error}", "Copy the file again from where it came."
            ) from None
        except DecodeError:
            raise record.error(
                "is not a tf.train.Example", "Only those can be extracted."
            ) from None
        yield record._replace(fields=fields)


def _is_frame_header(header: bytes) -> bool:
    return _masked_crc(header[:8]) == header[8:]


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _CRC_MASK) & 0xFFFFFFFF)


def _npz_records(path: str, file: IO[bytes]) -> Iterator[Record]:
    """Arrays such as x_train and y_train become the fields x and y of the split train."""
    arrays = _load_arrays(path, file)
    class_names: tuple[str, ...] = ()
    for key in _CLASS_NAME_KEYS:
        if key in arrays and arrays[key].dtype.kind in "SU":
            class_names = tuple(v.decode(errors="replace") for v in _values(arrays.pop(key)))
    by_split: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, array in arrays.items():
        split = split_names.of_name(key)
        name = (
            "_".join(w for w in split_names.words(key) if w not in SPLIT_SYNONYMS) if split else key
        )
        if array.ndim:
            by_split[split or _split_of(path)][name or "images"] = array
    for split, columns in by_split.items():
        count = len(max(columns.values(), key=lambda array: array.size))
        if uneven := [
            f"{n} has {len(array):,}" for n, array in columns.items() if len(array) != count
        ]:
            if len(columns) - len(uneven) < 2 and len(columns) > 1:
                cause = f"there are {count:,} images in {split}, and {listing(uneven)}"
                raise SourceError.of("bad record", path, cause, "Save one label for each image.")
            columns = {name: array for name, array in columns.items() if len(array) == count}
        largest = max(columns, key=lambda name: columns[name].size)
        for row in range(count):
            fields = {
                name: array[row]
                if array.ndim > 2 or (name == largest and array.ndim == 2)
                else _values(array[row])
                for name, array in columns.items()
            }
            yield Record(path, row + 1, split, fields, class_names)


def _load_arrays(path: str, file: IO[bytes]) -> dict[str, Any]:
    allowed = limits.unpacked_bytes(storage.size(path))
    try:
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > allowed:
            cause = f"it unpacks to more than the limit of {allowed:,} bytes"
            raise SourceError.of(
                "past a limit", path, cause, "Save it with np.savez, uncompressed."
            )
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(
                archive.open(name), allow_pickle=False
            )
            for name in archive.namelist()
        }
    except SourceError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        remedy = (
            "Save it again with np.savez, as arrays of numbers or text: pickles are not loaded."
        )
        raise SourceError.of("bad record", path, f"it cannot be read: {error}", remedy) from None


def _values(array: Any) -> list[Any]:
    values = np.ravel(array).tolist()
    return [value.encode() if isinstance(value, str) else value for value in values]
