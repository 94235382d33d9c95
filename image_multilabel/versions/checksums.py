"""checksums/<name>-<version>.tsv: the size and hash of each download and source file."""

import csv
import io
import re
from collections.abc import Mapping
from typing import NamedTuple

from etils import epath

from image_multilabel import storage
from image_multilabel.problems import Problem, SourceError
from image_multilabel.settings import Source

REMEDY = "Restore it, or raise `version`; or, if it was never shared, register the checksums anew."


class Checksum(NamedTuple):
    size: int
    sha256: str


def path_for(source: Source) -> epath.Path:
    settings = source.settings
    return source.folder / settings.checksums / f"{settings.name}-{settings.version}.tsv"


def of_file(path: str) -> Checksum:
    return Checksum(storage.size(path), storage.sha256(path))


def read(path: epath.Path) -> dict[str, Checksum] | None:
    """By URL or filename. None if there is no such file."""
    if not path.exists():
        return None
    content = path.read_bytes().decode("utf-8-sig", "replace")
    rows = csv.reader(io.StringIO(content, newline=""), delimiter="\t")
    found = {}
    for cells in filter(None, rows):
        if len(cells) != 4 or not re.fullmatch(r"\d{1,18} [0-9a-f]{64}", " ".join(cells[1:3])):
            cause = "this is not a name, a size, a SHA-256 and a file name"
            remedy = "Restore the file from git, or register the checksums again."
            raise SourceError.of("bad checksum file", path.name, cause, remedy, rows.line_num)
        found[cells[0]] = Checksum(int(cells[1]), cells[2])
    return found


def write(path: epath.Path, checksums: Mapping[str, Checksum]) -> None:
    content = io.StringIO()
    rows = ((name, *found, name.rpartition("/")[2]) for name, found in sorted(checksums.items()))
    csv.writer(content, delimiter="\t", lineterminator="\n").writerows(rows)
    storage.write_whole(path, content.getvalue().encode())


def mismatches(
    registered: Mapping[str, Checksum], found: Mapping[str, Checksum], file: str
) -> list[Problem]:
    problems = []
    for name in sorted(registered.keys() | found.keys()):
        if name not in found:
            cause = f"{file} has a checksum for it, and it is gone or no longer used"
        elif name not in registered:
            cause = f"it is new: {file} has no checksum for it"
        elif registered[name] != found[name]:
            cause = f"it does not match its checksum in {file}"
        else:
            continue
        problems.append(Problem("checksum mismatch", name, None, cause, REMEDY))
    return problems
