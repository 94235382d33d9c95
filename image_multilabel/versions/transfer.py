"""Verified copies of a version, between folders and anything that fsspec reaches."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from etils import epath

from image_multilabel import progress, storage
from image_multilabel.problems import NotFoundError, SourceError
from image_multilabel.versions import integrity, staging, stored
from image_multilabel.versions.store_folder import StoreFolder
from image_multilabel.versions.stored import FEATURES, INFO, METADATA

_BLOCK_BYTES = 2**23


class _Original(NamedTuple):
    folder: StoreFolder
    sums_file: bytes
    sums: integrity.Sums
    fingerprint: str


class Result(NamedTuple):
    full_name: str
    target: str
    copied: bool
    same_files: bool

    def __str__(self) -> str:
        state = "is copied to" if self.copied else "was already in"
        rest = " It is left as it is: the same examples, under another description or layout."
        line = f"{self.full_name} {state} {self.target}, and verified."
        return line if self.same_files else line + rest


def copy(
    reference: str, origin: storage.PathLike, destination: storage.PathLike, *, share: bool
) -> Result:
    """Copies "name" or "name:version" between two data_dirs. `share` opens it to the team."""
    name = stored.name_in(reference)
    with _store_errors(origin):
        home = StoreFolder.at(origin) / name
        versions = [v for v in stored.in_order(home.names()) if (home / v).is_loadable]
        if not versions:
            if names := _dataset_names(StoreFolder.at(origin)):
                raise NotFoundError.among("dataset", name, origin, names)
            remedy = "Check the address: it is the folder above <name>/<version>."
            raise NotFoundError.of("no such dataset", origin, "there is no dataset here", remedy)
        version = stored.choose_version(reference, versions, home)
        original = _inspect(home / version, name, version)
    with _store_errors(destination):
        target = StoreFolder.at(destination) / name / version
        copied = (
            _copy_to_disk(original, target, share) if target.is_local else _upload(original, target)
        )
        same_files = target.read(integrity.FILE_NAME) == original.sums_file
    return Result(f"{name}:{version}", str(target), copied, same_files)


def _dataset_names(root: StoreFolder) -> list[str]:
    return sorted(name for name in root.names() if stored.in_order((root / name).names()))


@contextmanager
def _store_errors(url: storage.PathLike) -> Iterator[None]:
    try:
        yield
    except SourceError:
        raise
    except Exception as error:  # Each store's client has exceptions of its own.
        raise SourceError.of(
            "failed copy",
            url,
            f"the copy failed: {error or type(error).__name__}",
            "Check the address, your permissions and the free space, and run it again.",
        ) from error


def _inspect(folder: StoreFolder, name: str, version: str) -> _Original:
    """Refuses anything odd before a byte is written."""
    sums_file = folder.read(integrity.FILE_NAME)
    if sums_file is None:
        raise SourceError([integrity.missing(folder / integrity.FILE_NAME)])
    sums = integrity.parse(sums_file, folder / integrity.FILE_NAME)
    described = {}
    for file in (INFO, FEATURES, METADATA):
        described[file] = folder.read(file) or b""
        if hashlib.sha256(described[file]).hexdigest() != sums.get(file):
            raise SourceError([integrity.damaged(folder / file)])
    try:
        info, metadata = json.loads(described[INFO]), json.loads(described[METADATA])
        stored.check_format(metadata, folder)
        stored.check_listing(sums, info, folder)
        templates = {split["filepathTemplate"] for split in info["splits"]}
        if (info["name"], info["version"], templates) != (name, version, {stored.SHARD_TEMPLATE}):
            raise SourceError([integrity.damaged(folder / INFO, "it describes another dataset")])
        cap, fingerprint = metadata["max_examples_per_split"], metadata["fingerprint"]
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise SourceError(
            [integrity.damaged(folder, "its JSON files are not a dataset's")]
        ) from None
    if cap is not None:
        cause = f"it is a trial build, capped by --max_examples_per_split {cap}"
        raise SourceError.of("capped build", folder, cause, "Build it in full, and copy that.")
    return _Original(folder, sums_file, sums, fingerprint)


def _is_there(original: _Original, target: StoreFolder, *, trial_may_go: bool) -> bool:
    """Whether the target holds the same data, whole. Raises if it holds other data."""
    names = set(target.names())
    sums_file = target.read(integrity.FILE_NAME)
    metadata: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        metadata = dict(json.loads(target.read(METADATA) or b"{}"))
    if trial_may_go and metadata.get("max_examples_per_split") is not None:
        return False
    same = sums_file == original.sums_file or metadata.get("fingerprint") == original.fingerprint
    debris = (
        sums_file is None
        and not metadata
        and not target.is_loadable
        and names <= original.sums.keys()
    )
    if not same and not debris:
        finished = (
            "a different dataset" if target.is_loadable else "an unfinished copy of other data"
        )
        remedy = "Raise `version` and build again; or, if nobody needs what is there, delete it."
        raise SourceError.of("version taken", target, f"it holds {finished}", remedy)
    if sums_file is None or not target.is_loadable:
        return False
    try:
        there = _inspect(target, *target.path.split("/")[-2:])
    except SourceError:
        return False
    return not integrity.mismatches(there.sums, target.open, target)


def _copy_to_disk(original: _Original, target: StoreFolder, share: bool) -> bool:
    path = epath.Path(target.path)
    new_parents = [parent for parent in path.parents if not parent.exists()]
    with staging.workspace(path) as scratch:
        for parent in {path.parent, *new_parents} if share else ():
            _allow(parent, 0o075)  # The group can publish the next version beside this one.
        if _is_there(original, target, trial_may_go=not share):
            return False
        aside = scratch / path.parent.name / path.name
        aside.mkdir(parents=True)
        copied = StoreFolder.at(aside)
        (aside / integrity.FILE_NAME).write_bytes(original.sums_file)
        _copy_files(original, copied, list(original.sums))
        stored.Stored(aside).check_manifest()
        if share:
            for file in aside.iterdir():
                _allow(file, 0o044)
            _allow(aside, 0o055)
        staging.swap_in(aside, path)
    return True


def _upload(original: _Original, target: StoreFolder) -> bool:
    """A store cannot rename a folder. The hashes go first, as a claim; what TFDS looks for last."""
    if _is_there(original, target, trial_may_go=False):
        return False
    target.filesystem.makedirs(target.path, exist_ok=True)
    present = target.names()
    for name in (FEATURES, INFO):
        if name in present:
            target.filesystem.rm_file(f"{target.path}/{name}")
    with target.open(integrity.FILE_NAME, "wb" if integrity.FILE_NAME in present else "xb") as file:
        file.write(original.sums_file)
    body = {name: digest for name, digest in original.sums.items() if name not in (INFO, FEATURES)}
    _copy_files(original, target, list(integrity.mismatches(body, target.open, target)))
    if target.read(integrity.FILE_NAME) != original.sums_file:
        cause = "someone else began to publish other data as this version"
        raise SourceError.of("version taken", target, cause, "Agree on who takes the next version.")
    _copy_files(original, target, [INFO, FEATURES])
    return True


def _copy_files(original: _Original, target: StoreFolder, names: list[str]) -> None:
    """Checks each file as it is read, and its copy by reading that back."""
    origin = original.folder
    present = set(origin.names())
    if absent := [name for name in names if name not in present]:
        raise SourceError(integrity.missing(origin / name) for name in absent)
    total = sum(origin.filesystem.size(f"{origin.path}/{name}") for name in names)
    with progress.task("Copying", total, "B") as bar:
        for name in names:
            digest = hashlib.sha256()
            with origin.open(name) as source, target.open(name, "wb") as written:
                while block := source.read(_BLOCK_BYTES):
                    digest.update(block)
                    written.write(block)
                    bar.update(len(block))
            if digest.hexdigest() != original.sums[name]:
                raise SourceError([integrity.damaged(origin / name)])
    for name in integrity.mismatches({n: original.sums[n] for n in names}, target.open, target):
        raise SourceError.of("failed copy", target / name, "it arrived damaged", "Run it again.")


def _allow(path: epath.Path, bits: int) -> None:
    with suppress(PermissionError):  # Some mounts fix the permissions themselves.
        os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | bits)
