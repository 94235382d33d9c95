"""The files of a source, by the names that records give them."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping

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
_CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}
_BUILT_DATASET = {"dataset_info.json", "features.json"}


class Tree:
    """A folder, and the files of downloads and archives as if they lay in it."""

    def __init__(self, folder: epath.Path, ignored: Collection[storage.PathLike] = ()) -> None:
        self._folder = folder
        self._ignored = {os.fspath(storage.absolute(path)) for path in ignored}
        self._mounted: Files = {}
        self._listings: dict[str, Files] = {}
        self.locked: list[str] = []
        """Folders that could not be listed."""

    def mount(self, files: Mapping[str, str]) -> None:
        add_distinct(self._mounted, files)

    def select(self, pattern: str) -> Files:
        """The files that a path or a glob names, and those in the folders that it names."""
        pattern = (
            posixpath.normpath(pattern.replace("\\", "/")) if "://" not in pattern else pattern
        )
        parts = pattern.split("/")
        fixed = len(parts)
        if not self._resolve(pattern).exists():
            fixed = next((i for i, part in enumerate(parts) if re.search(r"[*?[]", part)), fixed)
        base = self._resolve("/".join(parts[:fixed]))
        prefix = self._name_of(base)
        if os.fspath(base) not in self._listings:
            self._listings[os.fspath(base)] = self._list(base, prefix)
        found = self._listings[os.fspath(base)]
        if self._mounted:
            inside = f"{prefix}/".lstrip("/")
            found = {n: p for n, p in self._mounted.items() if f"{n}/".startswith(inside)} | found
        if fixed == len(parts):
            return found
        glob = re.compile(
            glob_translate(nfc("/".join(parts[fixed:]))).removesuffix(r"\Z") + "(/|$)"
        )
        start = len(prefix) + 1 if prefix else 0
        return {name: path for name, path in found.items() if glob.match(name, start)}

    def require(self, pattern: str, key: str) -> Files:
        if found := self.select(pattern):
            return found
        raise SourceError.of(
            "bad path",
            pattern,
            f"`{key}` names this path, and no file is there",
            "Correct it. Paths are relative to dataset.toml.",
        )

    def _resolve(self, path: str) -> epath.Path:
        if storage.is_remote(path) or path.startswith("~"):
            return storage.absolute(path)
        return storage.absolute(self._folder / path)

    def _name_of(self, path: epath.Path) -> str:
        """Outside the folder, only the last part: the rest would tell of this machine."""
        if path.is_relative_to(self._folder):
            return nfc("/".join(path.relative_to(self._folder).parts))
        return nfc(path.name)

    def _list(self, base: epath.Path, name: str) -> Files:
        if not base.is_dir():
            return {name: os.fspath(base)} if base.exists() else {}
        files: Files = {}
        for found, path in self._walk(os.fspath(base), f"{name}/".lstrip("/"), frozenset()):
            if files.setdefault(found, path) != path:
                raise _same_name(found)
        return files

    def _walk(self, folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, str]]:
        real = folder if storage.is_remote(folder) else os.path.realpath(folder)
        if real in above:  # A link to a folder that holds the link.
            return
        try:
            files, folders = _entries(folder)
        except PermissionError:
            self.locked.append(prefix.rstrip("/") or ".")
            return
        if above and _BUILT_DATASET.issubset(files):
            return
        for name in files:
            if not is_clutter(name):
                yield prefix + nfc(name), f"{folder}/{name}"
        for name in folders:
            if not is_clutter(name) and f"{folder}/{name}" not in self._ignored:
                yield from self._walk(f"{folder}/{name}", f"{prefix}{nfc(name)}/", above | {real})


def add_distinct(files: Files, more: Mapping[str, str]) -> None:
    for name in sorted(files.keys() & more.keys()):
        if files[name] != more[name]:
            raise _same_name(name)
    files.update(more)


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _CLUTTER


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
            if entry.is_dir():
                folders.append(entry.name)
            elif entry.is_file() or entry.is_symlink():  # A broken link is reported when read.
                files.append(entry.name)
    return files, folders


def _same_name(name: str) -> SourceError:
    return SourceError.of(
        "ambiguous file", name, "two different files would go by this name", "Rename one of them."
    )
