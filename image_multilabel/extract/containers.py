"""Reads TFRecord and .npz files of unknown make as records of named fields."""

import gzip
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import IO, Any, NamedTuple, cast

import numpy as np
from google.protobuf.message import DecodeError

from image_multilabel import limits, storage
from image_multilabel.format import example_proto, tfrecord
from image_multilabel.problems import SourceError
from image_multilabel.settings import SPLIT_SYNONYMS
from image_multilabel.source.splits import split_names

_ZLIB_STARTS = (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda")
_CLASS_NAMES = re.compile(r"\w*(class|label)_names|classes")
_X_OR_Y = re.compile(r"^([xy](?=train|test|val)|(?:train|test|val)(?=[xy]$))(.+)", re.IGNORECASE)
_LABELS = re.compile(r"label|target|^y$", re.IGNORECASE)


class Record(NamedTuple):
    file: str
    number: int
    """From 1."""
    split: str
    fields: dict[str, Any]
    """Lists of bytes, ints or floats. The pixels of an .npz are an array."""
    name_lists: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """The file's lists of class names, by their own names."""
    left_out: tuple[str, ...] = ()
    """The file's arrays that have no row for each image."""

    def error(self, cause: str, remedy: str) -> SourceError:
        return SourceError.of("bad record", self.file, f"record {self.number} {cause}", remedy)


def read(path: str) -> Iterator[Record]:
    with storage.open_file(path) as file:
        start = file.read(tfrecord.HEADER_BYTES)
        file.seek(0)
        if tfrecord.is_header(start):  # A record's length may look like any of the marks below.
            yield from _tfrecords(path, file)
        elif start.startswith(b"PK\x03\x04"):
            yield from _npz_records(path, file)
        elif start.startswith(b"\x1f\x8b"):
            yield from _tfrecords(path, cast(IO[bytes], gzip.GzipFile(fileobj=file)))
        elif start.startswith(_ZLIB_STARTS):
            remedy = "Write it again uncompressed, or with GZIP."
            raise SourceError.of("bad record", path, "it is compressed with ZLIB", remedy)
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
    # TFDS keeps the names of each ClassLabel in a file beside the shards.
    name_lists = {
        f"{names.name.removesuffix('.labels.txt').removesuffix('s')}_names": tuple(
            names.read_text().splitlines()
        )
        for names in storage.absolute(path).parent.glob("*.labels.txt")
    }
    record = Record(path, 1, split, {}, name_lists)
    copy_again = "Copy the file again from where it came."
    try:
        for data in tfrecord.read(file):
            yield record._replace(fields=example_proto.parse(data))
            record = record._replace(number=record.number + 1)
    except tfrecord.HeaderError as error:
        other = ", or this is no TFRecord or .npz file" if record.number == 1 else ""
        raise record.error(f"{error}{other}", copy_again) from None
    except tfrecord.LengthError as error:
        raise record.error(str(error), "Leave this file out.") from None
    except tfrecord.FrameError as error:
        raise record.error(str(error), copy_again) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise record.error(f"is damaged: {error}", copy_again) from None
    except DecodeError:
        raise record.error("is not a tf.train.Example", "Only those can be extracted.") from None


def _npz_records(path: str, file: IO[bytes]) -> Iterator[Record]:
    """Arrays such as x_train and y_train become the fields x and y of the split train."""
    arrays = _load_arrays(path, file)
    name_lists = {
        key: tuple(name.decode(errors="replace") for name in _values(arrays.pop(key)))
        for key in list(arrays)
        if _CLASS_NAMES.fullmatch(key) and arrays[key].dtype.kind in "SU"
    }
    by_split: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, array in arrays.items():
        spelt_out = _X_OR_Y.sub(r"\1_\2", key)
        split = split_names.of_name(spelt_out)
        rest = [word for word in split_names.words(spelt_out) if not split_names.of_name(word)]
        if array.ndim:
            by_split[split or _split_of(path)]["_".join(rest) or "images" if split else key] = array
    images_of = {split: _images_among(columns, split, path) for split, columns in by_split.items()}
    for split, columns in by_split.items():
        images = images_of[split]
        count = len(columns[images])
        used = {name: array for name, array in columns.items() if len(array) == count}
        left_out = tuple(name for name in columns if name not in used)
        whole = {name for name, array in used.items() if np.squeeze(array[:1]).ndim > 1}
        whole |= {images} if used[images].ndim > 1 else set()
        for row in range(count):
            fields = {
                name: array[row] if name in whole else _values(array[row])
                for name, array in used.items()
            }
            yield Record(path, row + 1, split, fields, name_lists, left_out)


def _images_among(columns: dict[str, Any], split: str, path: str) -> str:
    """The name of the largest array, once it is sure that the others go with it."""
    largest = max(columns, key=lambda name: (columns[name].ndim > 1, columns[name].size))
    images = columns[largest]
    by_split = "Save them under names that give the split, such as x_train, y_train and x_test."
    if all(array.ndim == 1 and array.dtype.kind != "S" for array in columns.values()):
        cause = f"it has arrays for the split {split}, but no images"
        raise SourceError.of("bad record", path, cause, by_split)
    for name, array in columns.items():
        alike = name != largest and len(array) > 1 and array.shape[1:] == images.shape[1:] != ()
        if alike and (len(array) != len(images) or name.startswith("arr_")):
            cause = f"both {largest} and {name} hold images"
            raise SourceError.of("bad record", path, cause, by_split)
        if len(array) != len(images) and (len(columns) == 2 or _LABELS.search(name)):
            cause = f"there are {len(images):,} images in {split}, and {name} has {len(array):,}"
            raise SourceError.of("bad record", path, cause, "Save one label for each image.")
    return largest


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
