"""Files on this machine, or on the shared storage that TFDS's paths reach."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from etils import epath

PathLike = str | os.PathLike[str]

ASIDE = ".*.tmp"
"""The glob of files that are still being written."""


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def absolute(path: PathLike) -> epath.Path:
    return epath.Path(path if is_remote(path) else os.path.abspath(os.path.expanduser(path)))


def open_file(path: PathLike, mode: str = "rb", buffering: int = -1) -> IO[bytes]:
    # Making an epath.Path takes longer than reading a small image.
    file = epath.Path(path).open(mode) if is_remote(path) else open(path, mode, buffering)  # noqa: SIM115
    return cast(IO[bytes], file)


def read(path: str, most: int) -> bytes | None:
    """None if the file has more than `most` bytes."""
    if is_remote(path):
        return bytes(epath.Path(path).read_bytes()) if size(path) <= most else None
    # A file object doubles the time for a small image.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        if (length := os.lseek(descriptor, 0, os.SEEK_END)) > most:  # Quicker than fstat.
            return None
        os.lseek(descriptor, 0, os.SEEK_SET)
        data = os.read(descriptor, length)
        while len(data) < length and (more := os.read(descriptor, length - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def size(path: PathLike) -> int:
    return int(epath.Path(path).stat().length) if is_remote(path) else os.stat(path).st_size


def sha256(path: PathLike) -> str:
    with open_file(path) as file:
        return sha256_of_stream(file)


def sha256_of_stream(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def write_whole(path: epath.Path, content: bytes) -> None:
    """Writes a small file, and its folder if need be. A reader never sees a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_aside(path) as aside:
        aside.write_bytes(content)


@contextmanager
def written_aside(path: PathLike) -> Iterator[epath.Path]:
    """Gives a path to write to, which replaces `path` only once it is whole."""
    target = epath.Path(path)
    aside = target.parent / ASIDE.replace("*", uuid.uuid4().hex)
    try:
        yield aside
        aside.replace(target)
    finally:
        if aside.exists():
            aside.unlink()
