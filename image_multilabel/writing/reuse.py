"""Finds images that an earlier version has stored already."""

from typing import Self

from etils import epath

from image_multilabel import console
from image_multilabel.format import manifest
from image_multilabel.format.shards import PLACE_COLUMNS, Place, ShardReader
from image_multilabel.images.normalize import Normalized, codec_versions
from image_multilabel.problems import SourceError
from image_multilabel.settings import Settings
from image_multilabel.versions import stored
from image_multilabel.versions.stored import Stored
from image_multilabel.writing.tasks import Earlier


class Donor:
    """A version whose images are byte for byte what this build would make of the same files."""

    def __init__(self, version: Stored) -> None:
        self.full_name = version.full_name
        self.shards = ShardReader(version.path, version.file_format)
        table = version.manifest
        self._rows = {bytes.fromhex(h): row for row, h in enumerate(table["sha256"].to_pylist())}
        self._columns = table.select([*PLACE_COLUMNS, *Normalized._fields[1:]]).combine_chunks()

    @classmethod
    def find(cls, home: epath.Path, settings: Settings) -> Self | None:
        wanted = {f"images.{key}": value for key, value in settings.images.effective().items()}
        for version in reversed(stored.versions_in(home)):
            candidate = Stored(home / version)
            try:
                made_with = candidate.metadata["record_settings"]
                same = all(made_with.get(key) == value for key, value in wanted.items())
                same &= candidate.metadata["codecs"] == codec_versions()
                same &= candidate.cap is None
                if same and version != settings.version:
                    return cls(candidate)
            except SourceError as error:
                console.warn(f"nothing is taken from {candidate.full_name}: {error}")
        return None

    def look_up(self, digests: list[bytes]) -> list[Earlier | None]:
        known = [digest for digest in digests if digest in self._rows]
        if not known:
            return [None] * len(digests)
        rows = self._columns.take([self._rows[digest] for digest in known])
        places = len(PLACE_COLUMNS)
        found = {
            digest: Earlier(digest, Place(*row[:places]), Normalized(b"", *row[places:]))
            for digest, row in zip(known, manifest.rows(rows, *rows.column_names), strict=True)
        }
        return [found.get(digest) for digest in digests]
