"""splits.lock: the split that `fractions` gave each image."""

import csv
import hashlib
import io
import re
from collections.abc import Set
from typing import NamedTuple

from etils import epath

from image_multilabel import storage
from image_multilabel.problems import SourceError
from image_multilabel.source import private_csv
from image_multilabel.source.plan import PlannedImage

FILE_NAME = "splits.lock"
START_ANEW = f"Delete {FILE_NAME} to split anew, under a new version."

_HEADING = (
    "# splits.lock, format 1: split, SHA-256 prefix, filename. "
    "Keep it in git; delete it to split anew.\n"
)
_DIGEST_DIGITS = 16


class LockedImage(NamedTuple):
    """An image's line in splits.lock."""

    split: str
    digest: str
    """Lets an image keep its split under a new name."""


class Lock(NamedTuple):
    """The content of splits.lock."""

    images: dict[str, LockedImage]
    """By filename."""
    unnamed: dict[str, str]
    """Splits by digest: of groups, and of pictures whose filename has passed to another."""


class LockedSplits:
    """Tells which split a lock gives to each of the images that the source has now."""

    def __init__(self, lock: Lock, present_digests: Set[str]) -> None:
        self._lock = lock
        self._present = present_digests
        self._by_content = lock.unnamed | {
            one.digest: one.split for one in lock.images.values() if one.digest
        }

    def of_bundle(self, bundle: list[tuple[PlannedImage, str]]) -> dict[str, PlannedImage]:
        """The locked splits of images that must stay together, each with an image that is in it.

        `bundle` holds each image with its digest. More than one split means a conflict.
        """
        held = {split: image for image, digest in bundle if (split := self._own(image, digest))}
        inherited = ({split: image} for image, _ in bundle if (split := self._inherited(image)))
        return held or next(inherited, {})

    def _own(self, image: PlannedImage, digest: str) -> str | None:
        """Looks by name and content, then by content, then by name: renumbering swaps names."""
        named = self._lock.images.get(image.filename)
        if named and named.digest == digest:
            return named.split
        if digest in self._by_content:
            return self._by_content[digest]
        return named.split if named and named.digest not in self._present else None

    def _inherited(self, image: PlannedImage) -> str | None:
        """A new picture goes where its group was, or else where its name was."""
        if image.group and (split := self._lock.unnamed.get(digest_of_group(image.group))):
            return split
        return named.split if (named := self._lock.images.get(image.filename)) else None


def digest_of(sha256: bytes) -> str:
    return sha256.hex()[:_DIGEST_DIGITS]


def digest_of_group(group: str) -> str:
    return digest_of(hashlib.sha256(f"group {group}".encode()).digest())


def read(folder: epath.Path) -> Lock:
    path, lock = folder / FILE_NAME, Lock({}, {})
    if not path.exists():
        return lock
    content = path.read_bytes().decode("utf-8-sig", "replace")
    rows = private_csv.reader(io.StringIO(content, newline=""), delimiter="\t")
    for cells in rows:
        if not cells or cells[0].startswith("#"):
            continue
        if len(cells) == 2 and re.fullmatch(rf"[0-9a-f]{{{_DIGEST_DIGITS}}}", cells[1]):
            lock.unnamed[cells[1]] = cells[0]
            continue
        valid = len(cells) == 3 and re.fullmatch(r"[0-9a-f]*", cells[1])
        if not valid or lock.images.setdefault(cells[2], LockedImage(*cells[:2])).split != cells[0]:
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
