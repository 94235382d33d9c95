"""Finds a built version and reads what lies beside its shards, without TensorFlow."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyarrow as pa
from etils import epath

from image_multilabel import settings, storage
from image_multilabel.format import manifest
from image_multilabel.format.shards import PLACE_COLUMNS, Place
from image_multilabel.labels import MOST_CLASSES_UNCOMPRESSED
from image_multilabel.problems import NotFoundError, Problem, SourceError, quote
from image_multilabel.versions import integrity

FORMAT_VERSION = 1
INFO = "dataset_info.json"
FEATURES = "features.json"
METADATA = "metadata.json"
SKIPPED = "skipped.jsonl"
CARD = "README.md"
SHARD_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
REQUIRED = (INFO, FEATURES, METADATA, SKIPPED, CARD, manifest.FILE_NAME)


class Stored:
    """One version's folder. Each file is checked against its hash as it is read."""

    def __init__(self, path: epath.Path) -> None:
        self.path = path
        self.name = path.parent.name
        self.version = path.name

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self.path,)

    @property
    def full_name(self) -> str:
        return f"{self.name}:{self.version}"

    @cached_property
    def sums(self) -> integrity.Sums:
        file = self.path / integrity.FILE_NAME
        if not file.exists() and not (self.path / manifest.FILE_NAME).exists():
            raise SourceError.of(
                "foreign dataset",
                self.path,
                "this dataset was not built by image_multilabel",
                "Read it with tfds.load. To build yours, choose another `name` or `version`.",
            )
        return integrity.parse(self._bytes(integrity.FILE_NAME), file)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return check_format(self._json(METADATA), self.path)

    @cached_property
    def info(self) -> dict[str, Any]:
        return self._json(INFO)

    @cached_property
    def manifest(self) -> pa.Table:
        return manifest.parse(self._checked(manifest.FILE_NAME))

    @cached_property
    def skipped(self) -> list[Problem]:
        return [Problem(**json.loads(line)) for line in self._checked(SKIPPED).splitlines()]

    @property
    def class_names(self) -> list[str]:
        return list(self.metadata["class_names"])

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.metadata["settings"])

    @property
    def cap(self) -> int | None:
        """The `--max_examples_per_split` of a trial build."""
        cap: int | None = self.metadata["max_examples_per_split"]
        return cap

    @property
    def file_format(self) -> str:
        return str(self.info["fileFormat"])

    @property
    def is_raw(self) -> bool:
        return bool(self.metadata["record_settings"]["images.format"] == "raw")

    @property
    def compresses_labels(self) -> bool:
        return len(self.class_names) > MOST_CLASSES_UNCOMPRESSED

    @property
    def supervised_keys(self) -> list[str]:
        return [item["featureKey"] for item in self.info["supervisedKeys"]["tuple"]["items"]]

    @cached_property
    def splits(self) -> dict[str, range]:
        """Each split's rows in the manifest."""
        rows, start = {}, 0
        for split in self.info["splits"]:
            rows[split["name"]] = range(
                start, start := start + sum(map(int, split["shardLengths"]))
            )
        return rows

    def rows_of(self, split: str) -> range:
        if split not in self.splits:
            raise NotFoundError.among("split", split, self.full_name, self.splits)
        return self.splits[split]

    def place(self, row: int) -> Place:
        return Place(*(column[row].as_py() for column in self._place_columns))

    @cached_property
    def _place_columns(self) -> list[Any]:
        return [self.manifest[name].combine_chunks() for name in PLACE_COLUMNS]

    def verify(self) -> None:
        """Raises SourceError with each file that is damaged or missing."""
        problems = integrity.mismatches(
            self.sums, lambda name: storage.open_file(self.path / name), self.path
        )
        if problems:
            raise SourceError(problems.values())
        check_listing(self.sums, self.info, self.path)

    def check_manifest(self) -> None:
        """For one that came from elsewhere: it must point into this version's shards alone."""
        try:
            shards = set(self.manifest["shard"].cast(pa.string()).unique().to_pylist())
            fits = len(self.manifest) == sum(map(len, self.splits.values()))
        except (pa.ArrowException, OSError, KeyError):
            shards, fits = set(), False
        if not fits or not shards <= self.sums.keys():
            cause = "it does not describe this dataset's shards"
            raise SourceError([integrity.damaged(f"{self.full_name}/{manifest.FILE_NAME}", cause)])

    def _bytes(self, name: str) -> bytes:
        try:
            return bytes((self.path / name).read_bytes())
        except FileNotFoundError:
            raise SourceError([integrity.missing(self.path / name)]) from None

    def _checked(self, name: str) -> bytes:
        expected = self.sums.get(name)
        data = self._bytes(name)
        if hashlib.sha256(data).hexdigest() != expected:
            raise SourceError([integrity.damaged(self.path / name)])
        return data

    def _json(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self._checked(name)))


def check_format(metadata: dict[str, Any], where: object) -> dict[str, Any]:
    if (found := metadata.get("format_version")) != FORMAT_VERSION:
        cause = f"it is stored in format {found}, and this release reads format {FORMAT_VERSION}"
        raise SourceError.of("newer dataset", where, cause, "Upgrade image_multilabel.")
    return metadata


def check_listing(sums: integrity.Sums, info: dict[str, Any], where: object) -> None:
    """The hashes must cover every file that a reader will open."""
    shards = [
        f"{info['name']}-{split['name']}.{info['fileFormat']}-{n:05}-of-{len(split['shardLengths']):05}"
        for split in info["splits"]
        for n in range(len(split["shardLengths"]))
    ]
    if unlisted := [name for name in (*REQUIRED, *shards) if name not in sums]:
        file = f"{where}/{integrity.FILE_NAME}"
        raise SourceError(integrity.damaged(file, f"it does not list {name}") for name in unlisted)


def write_skipped(folder: epath.Path, problems: Iterable[Problem]) -> None:
    lines = (json.dumps(problem._asdict()) + "\n" for problem in problems)
    (folder / SKIPPED).write_bytes("".join(lines).encode())


def data_dir_or_default(data_dir: storage.PathLike | None) -> epath.Path:
    return storage.absolute(data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets")


def is_built(path: epath.Path) -> bool:
    return bool((path / INFO).exists() and (path / FEATURES).exists())


def versions_in(folder: epath.Path, *, broken_too: bool = False) -> list[str]:
    """The built versions in a dataset's folder, from the lowest."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return in_order(path.name for path in paths if broken_too or is_built(path))


def in_order(versions: Iterable[str]) -> list[str]:
    return sorted(filter(settings.VERSION.fullmatch, versions), key=numbers)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def choose_version(reference: str, versions: list[str], where: object) -> str:
    """The highest of `versions` that "name", "name:1.0.0" or "name:1.*.*" allows."""
    wanted = reference.partition(":")[2] or "*.*.*"
    for version in reversed(versions):
        pairs = zip(wanted.split("."), version.split("."), strict=False)
        if wanted.count(".") == 2 and all(want in ("*", have) for want, have in pairs):
            return version
    raise NotFoundError.among("version", wanted, where, versions)


def name_in(reference: str) -> str:
    name = reference.partition(":")[0]
    if not settings.NAME.fullmatch(name.lower()):
        cause = f"{quote(reference)} is not the name of a dataset"
        raise NotFoundError.of(
            "no such dataset", reference, cause, f"Write it like {settings.valid_name(name)}:1.0.0."
        )
    return name


def find(reference: str, data_dir: storage.PathLike | None, *, broken_too: bool = False) -> Stored:
    root, name = data_dir_or_default(data_dir), name_in(reference)
    if not (versions := versions_in(root / name, broken_too=broken_too)):
        folders = root.iterdir() if root.is_dir() else ()
        names = sorted(folder.name for folder in folders if versions_in(folder))
        raise NotFoundError.among("dataset", name, root, names)
    return Stored(root / name / choose_version(reference, versions, root / name))
