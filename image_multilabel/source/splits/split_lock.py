"""splits.lock: the split that `fractions` gave each image."""

import csv
import hashlib
import io
import re
from typing import NamedTuple

from etils import epath

from image_multilabel import storage
from image_multilabel.problems import SourceError

FILE_NAME = "splits.lock"
START_ANEW = f"Delete {FILE_NAME} to split anew, under a new version."

_HEADING = (
    "# splits.lock, format 1: split, SHA-256 prefix, filename. "
    "Keep it in git; delete it to split anew.\n"
)
_DIGEST_DIGITS = 16


class Locked(NamedTuple):
    split: str
    digest: str
    """Lets an image keep its split under a new name."""


class Lock(NamedTuple):
    images: dict[str, Locked]
    """By filename."""
    unnamed: dict[str, str]
    """Splits by digest: of groups, and of pictures whose filename has passed to another."""


def digest_of(sha256: bytes) -> str:
    return sha256.hex()[:_DIGEST_DIGITS]


def digest_of_group(group: str) -> str:
    return digest_of(hashlib.sha256(f"group {group}".encode()).digest())


def read(folder: epath.Path) -> Lock:
    path, lock = folder / FILE_NAME, Lock({}, {})
    if not path.exists():
        return lock
    content = path.read_bytes().decode("utf-8-sig", "replace")
    rows = csv.reader(io.StringIO(content, newline=""), delimiter="\t")
    for cells in rows:
        if not cells or cells[0].startswith("#"):
            continue
        if len(cells) == 2 and re.fullmatch(rf"[0-9a-f]{{{_DIGEST_DIGITS}}}", cells[1]):
            lock.unnamed[cells[1]] = cells[0]
            continue
        valid = len(cells) == 3 and re.fullmatch(r"[0-9a-f]*", cells[1])
        if not valid or lock.images.setdefault(cells[2], Locked(*cells[:2])).split != cells[0]:
            cause = (
                "an image has two splits" if valid else "this is not a split, a hash and a filename"
            )
            remedy = f"Restore the file from git, or finish merging it. Or: {START_ANEW}"
            raise SourceError.of("bad splits.lock", FILE_NAME, cause, remedy, rows.line_num)
    return lock


def write(folder: epath.Path, lock: Lock) -> None:
    content = io.StringIO()
    content.write(_HEADING)
    writer = csv.writer(content, delimiter="\t", lineterminator="\n")
    writer.writerows((*locked, name) for name, locked in sorted(lock.images.items()))
    writer.writerows((split, digest) for digest, split in sorted(lock.unnamed.items()))
    with storage.written_aside(folder / FILE_NAME) as aside:
        aside.write_bytes(content.getvalue().encode())
