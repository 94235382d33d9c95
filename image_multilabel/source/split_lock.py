"""splits.lock: the split that `fractions` gave each image."""

import csv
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


def digest_of(sha256: bytes) -> str:
    return sha256.hex()[:_DIGEST_DIGITS]


def read(folder: epath.Path) -> dict[str, Locked]:
    path = folder / FILE_NAME
    if not path.exists():
        return {}
    content = path.read_bytes().decode("utf-8-sig", "replace")
    rows = csv.reader(io.StringIO(content, newline=""), delimiter="\t")
    lock: dict[str, Locked] = {}
    for cells in rows:
        if not cells or cells[0].startswith("#"):
            continue
        valid = len(cells) == 3 and re.fullmatch(r"[0-9a-f]*", cells[1])
        if not valid or lock.setdefault(cells[2], Locked(*cells[:2])).split != cells[0]:
            cause = (
                "an image has two splits" if valid else "this is not a split, a hash and a filename"
            )
            remedy = f"Restore the file from git, or finish merging it. Or: {START_ANEW}"
            raise SourceError.of("bad splits.lock", FILE_NAME, cause, remedy, rows.line_num)
    return lock


def write(folder: epath.Path, lock: dict[str, Locked]) -> None:
    content = io.StringIO()
    content.write(_HEADING)
    rows = ((*locked, name) for name, locked in sorted(lock.items()))
    csv.writer(content, delimiter="\t", lineterminator="\n").writerows(rows)
    with storage.written_aside(folder / FILE_NAME) as aside:
        aside.write_bytes(content.getvalue().encode())
