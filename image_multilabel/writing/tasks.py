"""What a worker does with a batch of images, on this machine or on a cluster."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from image_multilabel import limits, storage
from image_multilabel.format import example_proto
from image_multilabel.format.facts import FACTS
from image_multilabel.format.shards import Place, ShardReader
from image_multilabel.images.normalize import Normalized, normalize
from image_multilabel.images.picture import ImageError
from image_multilabel.labels import Labels
from image_multilabel.problems import SourceError
from image_multilabel.source.plan import Value
from image_multilabel.writing.record import Recipe, Serializer

SPOOL_BUFFER = 2**18


class Earlier(NamedTuple):
    """An image that an earlier version has already stored with the same settings."""

    sha256: bytes
    place: Place
    image: Normalized
    """Without its data."""


Task = tuple[str, str, Labels[int], tuple[Value, ...], Earlier | None]
"""Filename, path, labels, fields. A plain tuple, which pickles several times as fast."""


class Batch(NamedTuple):
    tasks: list[Task]
    spool: str | None
    """The file to write the records to, end to end. None only checks the images."""


class BatchResult(NamedTuple):
    digests: list[bytes]
    """For each task; empty where the file could not be read."""
    facts: NDArray[np.void]
    """For each task that has no error."""
    errors: dict[int, ImageError]
    reused: int
    damaged: int
    """How many records of the earlier version could not be used."""


def read_image(path: str) -> bytes:
    try:
        if (data := storage.read(path, limits.FILE_BYTES)) is None:
            cause = f"has {storage.size(path):,} bytes, past the limit of {limits.FILE_BYTES:,}"
            raise ImageError(cause, "Shrink it, or cut it into tiles.")
        return data
    except OSError as error:
        remedy = "Check that it is there and that you may read it."
        raise ImageError(f"cannot be read: {error.strerror or 'I/O error'}", remedy) from None


def digest_batch(paths: list[str]) -> list[bytes]:
    """Empty for a file that cannot be read, which is reported when it is examined."""
    digests = []
    for path in paths:
        try:
            digests.append(hashlib.sha256(read_image(path)).digest())
        except ImageError:
            digests.append(b"")
    return digests


def examine_batch(recipe: Recipe, earlier_shards: ShardReader | None, batch: Batch) -> BatchResult:
    digests, facts, errors = [], [], {}
    reused = damaged = 0
    serializer = Serializer(recipe)
    with _spool(batch.spool) as spool:
        for number, (filename, path, labels, fields, earlier) in enumerate(batch.tasks):
            image, digest = None, b""
            if earlier and earlier_shards:
                image, digest = _stored_image(earlier, earlier_shards), earlier.sha256
                reused += image is not None
                damaged += image is None
            try:
                if image is None:
                    data = read_image(path)
                    digest = hashlib.sha256(data).digest()
                    image = normalize(data, recipe.images)
            except ImageError as error:
                errors[number] = error.with_traceback(None)
            else:
                record = b""
                if spool:
                    record = serializer.record(filename, image, labels, fields)
                    spool.write(record)
                facts.append((*image[1:], len(record), google_crc32c.value(record)))
            digests.append(digest)
    return BatchResult(digests, np.array(facts, FACTS), errors, reused, damaged)


def _stored_image(earlier: Earlier, shards: ShardReader) -> Normalized | None:
    try:
        [data] = example_proto.parse(shards.read(earlier.place))["image"]
    except SourceError:
        return None
    return earlier.image._replace(data=data)


@contextmanager
def _spool(path: str | None) -> Iterator[IO[bytes] | None]:
    if path is None:
        yield None
        return
    # A cluster may run one batch twice, even at the same time.
    with storage.written_aside(path) as aside, storage.open_file(aside, "wb", SPOOL_BUFFER) as file:
        yield file
