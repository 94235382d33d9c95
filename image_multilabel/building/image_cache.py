"""Finds images that are finished already: in a stopped build's pieces, or in a built version."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from image_multilabel.building.workers import pieces
from image_multilabel.building.workers.image_tasks import CachedImage
from image_multilabel.format import manifest, tfrecord
from image_multilabel.format.metadata import HOOKS
from image_multilabel.format.shards import Place
from image_multilabel.images.normalize import DEEP_CODECS, Normalized, codec_versions
from image_multilabel.problems import Problem, SourceError
from image_multilabel.versions.location import Location
from image_multilabel.versions.stored import Stored

STOPPED_BUILD = "a stopped build"

_COLUMNS = ("number", "start", "length", "crc32c", *Normalized._fields[1:])


class _Origin(NamedTuple):
    """The finished images of one version or of stopped builds, with a row for each."""

    name: str
    file_format: str
    paths: list[str]
    files: NDArray[np.integer[Any]]
    """Each row's place in `paths`."""
    columns: NDArray[np.void]
    rows: dict[bytes, int]
    """The row of each image, by its key."""
    other_deep_codecs: bool = False


class ImageCache:
    """Images that are byte for byte what this build would make of the same files."""

    def __init__(self, origins: Iterable[_Origin] = ()) -> None:
        self._origins = [origin for origin in origins if origin.rows]

    def __bool__(self) -> bool:
        return bool(self._origins)

    def find(self, key: bytes, digest: bytes) -> tuple[CachedImage, str] | None:
        """The image, and the name of its origin. A worker checks it when it reads it."""
        for origin in self._origins:
            if (row := origin.rows.get(key)) is not None:
                values = origin.columns[row].item()
                place = Place(origin.paths[origin.files[row]], origin.file_format, *values[:4])
                return CachedImage(digest, place, values[4:], origin.other_deep_codecs), origin.name
        return None


def recipe_id(record_settings: Mapping[str, Any], codecs: Mapping[str, str]) -> str:
    """Equal for two builds only if they store the same bytes for the same file."""
    deciding = {k: v for k, v in record_settings.items() if k.startswith("images.") or k == HOOKS}
    return hashlib.sha256(json.dumps([deciding, codecs], sort_keys=True).encode()).hexdigest()[:32]


def gather(
    record_settings: Mapping[str, Any], piece_paths: list[str], versions: Iterable[Location]
) -> tuple[ImageCache, list[Problem]]:
    """A cache of the pieces and of the first of `versions` with this recipe, and its warnings."""
    origins, warnings = [_of_pieces(piece_paths)], []
    deep_codecs, codecs = _deep_and_other(codec_versions())
    recipe = recipe_id(record_settings, codecs)
    for candidate in map(Stored, versions):
        try:
            metadata = candidate.metadata
            own_deep, own = _deep_and_other(metadata.codecs)
            if recipe_id(metadata.record_settings, own) == recipe and not metadata.is_trial:
                origin = _of_version(candidate)
                origins.append(origin._replace(other_deep_codecs=own_deep != deep_codecs))
                break
        except SourceError as error:
            [first, *_] = error.problems
            cause = f"no images are taken from it: {first.place}: {first.cause}"
            warnings.append(Problem(first.kind, candidate.full_name, None, cause, first.remedy))
    return ImageCache(origins), warnings


def _deep_and_other(codecs: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    deep = {name: version for name, version in codecs.items() if name in DEEP_CODECS}
    return deep, {name: version for name, version in codecs.items() if name not in deep}


def _of_pieces(paths: list[str]) -> _Origin:
    whole = {path: index for path in paths if (index := pieces.read_index(path)) is not None}
    index = np.concatenate([np.empty(0, pieces.INDEX), *whole.values()])
    files = np.repeat(np.arange(len(whole)), [len(part) for part in whole.values()] or 0)
    columns = _table([np.zeros(len(index), np.int8), *(index[name] for name in _COLUMNS[1:])])
    rows = {key: row for row, key in enumerate(index["key"].tolist())}
    return _Origin(STOPPED_BUILD, "piece", list(whole), files, columns, rows)


def _of_version(version: Stored) -> _Origin:
    table = version.manifest
    shards = table["shard"].cast(pa.string()).combine_chunks().dictionary_encode()
    paths = list(map(version.shard_path, shards.dictionary.to_pylist()))
    starts = table["offset"].to_numpy() + tfrecord.HEADER_BYTES
    zeros = np.zeros(len(table), np.uint8)
    measures = (table[n].to_numpy() if n in table.column_names else zeros for n in _COLUMNS[2:])
    columns = _table([table["index"].to_numpy(), starts, *measures])
    keys = table[manifest.IMAGE_KEY if version.metadata.hooks else "sha256"].to_pylist()
    rows = {bytes.fromhex(key): row for row, key in enumerate(keys)}
    files = shards.indices.to_numpy()
    return _Origin(version.full_name, version.file_format, paths, files, columns, rows)


def _table(columns: list[Any]) -> NDArray[np.void]:
    types = [(name, column.dtype) for name, column in zip(_COLUMNS, columns, strict=True)]
    return np.asarray(np.rec.fromarrays(columns, dtype=types))
