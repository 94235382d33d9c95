"""The files of a source, by the names that records give them."""

import copy
import itertools
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Self

from etils import epath
from fsspec.utils import glob_translate

from image_multilabel import storage
from image_multilabel.problems import SourceError

Files = dict[str, str]
"""Paths by name. A name is relative to the source folder, with `/`, in NFC."""

IMAGE_ENDINGS = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "gif", "bmp", "webp", "tif", "tiff"),
    *("avif", "heic", "heif", "ppm", "pgm", "pbm", "pnm", "jp2"),
}
USUAL_IMAGE_SUFFIXES = (".jpg", ".png", ".jpeg", ".JPG", ".JPEG")
"""For `str.endswith`, which settles most names at a fraction of the cost of `ending`."""

_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}
_HIDDEN = (".", "~$")
_BUILT_DATASET = {"dataset_info.json", "features.json"}


class _Listing(NamedTuple):
    files: Files
    unreadable: list[str]
    """The folders that we have no permission to list."""


class Tree:
    """A folder, and the files of downloads and archives as if they lay in it."""

    def __init__(self, folder: epath.Path, ignored: Collection[storage.PathLike] = ()) -> None:
        self._folder = folder
        self._ignored = {os.fspath(storage.absolute(path)) for path in ignored}
        self._mounted: Files = {}
        self._listings: dict[epath.Path, _Listing] = {}

    def with_files(self, files: Mapping[str, str]) -> Self:
        """A tree that also has these files."""
        extended = copy.copy(self)
        extended._mounted = dict(self._mounted)
        add_distinct(extended._mounted, files)
        return extended

    def select(self, pattern: str) -> Files:
        """The files that a path or a glob names, and those in the folders that it names."""
        base, glob = self._base_and_glob(pattern)
        prefix = self._name_of(base)
        found = self._listing(base).files
        if self._mounted:
            inside = f"{prefix}/".lstrip("/")
            found = {n: p for n, p in self._mounted.items() if f"{n}/".startswith(inside)} | found
        if not glob:
            return found
        matches = re.compile(glob_translate(nfc(glob)).removesuffix(r"\Z") + "(/|$)").match
        start = len(prefix) + 1 if prefix else 0
        return dict(itertools.compress(found.items(), map(matches, found, itertools.repeat(start))))

    def unreadable_folders(self, pattern: str) -> list[str]:
        """The folders that `select` has to leave out, for lack of permission."""
        return self._listing(self._base_and_glob(pattern)[0]).unreadable

    def require(self, pattern: str, key: str) -> Files:
        if found := self.select(pattern):
            return found
        raise SourceError.of(
            "bad path",
            pattern,
            f"`{key}` names this path, and no file is there",
            "Correct it. Paths are relative to dataset.toml.",
        )

    def _base_and_glob(self, pattern: str) -> tuple[epath.Path, str]:
        """Divides a pattern before its first part with a wildcard."""
        if "://" not in pattern:
            pattern = posixpath.normpath(pattern.replace("\\", "/"))
        parts = pattern.split("/")
        fixed = len(parts)
        if not self._resolve(pattern).exists():
            fixed = next((i for i, part in enumerate(parts) if re.search(r"[*?[]", part)), fixed)
        return self._resolve("/".join(parts[:fixed])), "/".join(parts[fixed:])

    def _resolve(self, path: str) -> epath.Path:
        if storage.is_remote(path) or path.startswith("~"):
            return storage.absolute(path)
        return storage.absolute(self._folder / path)

    def _name_of(self, path: epath.Path) -> str:
        """A path outside the folder is named by its last part, which any machine has alike."""
        if path.is_relative_to(self._folder):
            return nfc("/".join(path.relative_to(self._folder).parts))
        return nfc(path.name)

    def _listing(self, base: epath.Path) -> _Listing:
        if base not in self._listings:
            self._listings[base] = self._list(base, self._name_of(base))
        return self._listings[base]

    def _list(self, base: epath.Path, name: str) -> _Listing:
        if not base.is_dir():
            return _Listing({name: os.fspath(base)} if base.exists() else {}, [])
        files: Files = {}
        unreadable = []
        for folder, prefix, names in self._walk(os.fspath(base), f"{name}/".lstrip("/")):
            if names is None:
                unreadable.append(prefix.rstrip("/") or ".")
                continue
            inside, size = f"{folder}/", len(files)
            normal = names if "".join(names).isascii() else list(map(nfc, names))
            full_names = [prefix + own_name for own_name in normal]
            files.update(zip(full_names, [inside + on_disk for on_disk in names], strict=True))
            if len(files) < size + len(names):
                uses = Counter([*itertools.islice(files, size), *full_names])
                raise _same_name(next(name for name in full_names if uses[name] > 1))
        return _Listing(files, unreadable)

    def _walk(
        self, folder: str, prefix: str, above: frozenset[str] = frozenset()
    ) -> Iterator[tuple[str, str, list[str] | None]]:
        """Each folder's path, the prefix of its names, and its files: None if it is unreadable."""
        real = folder if storage.is_remote(folder) else os.path.realpath(folder)
        if real in above:  # A link to a folder that holds the link.
            return
        try:
            files, folders = _entries(folder)
        except PermissionError:
            yield folder, prefix, None
            return
        if above and all(name in files for name in _BUILT_DATASET):
            return
        # Names that are made in order lie in order in memory, which speeds up every later pass.
        yield folder, prefix, sorted(_without_clutter(files))
        for name in sorted(_without_clutter(folders)):
            if f"{folder}/{name}" not in self._ignored:
                yield from self._walk(f"{folder}/{name}", f"{prefix}{nfc(name)}/", above | {real})


def add_distinct(files: Files, more: Mapping[str, str]) -> None:
    """Adds `more` to `files`, and refuses a name that would stand for two files."""
    for name in sorted(files.keys() & more.keys()):
        if files[name] != more[name]:
            raise _same_name(name)
    files.update(more)


def is_clutter(name: str) -> bool:
    return name.startswith(_HIDDEN) or name in _CLUTTER


def _without_clutter(names: list[str]) -> list[str]:
    joined = "/" + "/".join(names)  # Searched at once, since most folders have none.
    if _CLUTTER.isdisjoint(names) and not any(f"/{start}" in joined for start in _HIDDEN):
        return names
    return [name for name in names if not is_clutter(name)]


def nfc(name: str) -> str:
    if name.isascii():
        return name
    try:
        name.encode()
    except UnicodeEncodeError:  # Saved by a system that does not write names in UTF-8.
        name = os.fsencode(name).decode("cp1252", "replace")
    return unicodedata.normalize("NFC", name)


def ending(name: str) -> str:
    """The file ending without its dot, in lower case."""
    _, dot, tail = name.rpartition(".")
    return tail.lower() if dot and "/" not in tail else ""


def _entries(folder: str) -> tuple[list[str], list[str]]:
    files: list[str] = []
    folders: list[str] = []
    if storage.is_remote(folder):
        for path in epath.Path(folder).iterdir():
            # Asking the store about every image would take a request for each.
            is_file = ending(path.name) in IMAGE_ENDINGS or not path.is_dir()
            (files if is_file else folders).append(path.name)
        return files, folders
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                files.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
            elif entry.is_symlink():  # A broken link is reported when read.
                files.append(entry.name)
    return files, folders


def _same_name(name: str) -> SourceError:
    return SourceError.of(
        "ambiguous file", name, "two different files would go by this name", "Rename one of them."
    )
