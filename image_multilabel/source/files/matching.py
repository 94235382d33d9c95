"""Finds the image that a cell names."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

from image_multilabel.source.files.image_files import without_ending
from image_multilabel.source.files.tree import Files, nfc
from image_multilabel.source.splits import split_names

_Lookup = dict[str, int | list[int]]  # A million one-item lists would double the memory.

_LABEL_STUDIO_UPLOAD = re.compile(r".*\bupload/(?:\d+/)?([0-9a-f]{8}-)")


class ImageIndex:
    """The images, numbered in order of name. A look-up takes constant time."""

    def __init__(self, files: Files) -> None:
        self.names = sorted(files)
        self.paths = [files[name] for name in self.names]
        self.folders = split_names.of_folders({name.rpartition("/")[0] for name in self.names})
        self.folder_splits = {folder.split for folder in self.folders.values() if folder.split}
        self._deepest = max(path.count("/") + 1 + bool(path) for path in self.folders)
        self._lookups: dict[int, _Lookup] = {}

    def folder(self, image: int) -> split_names.FolderRole:
        return self.folders[self.names[image].rpartition("/")[0]]

    def split(self, image: int) -> str | None:
        """The one that its folder gives."""
        return self.folder(image).split if self.folder_splits else None

    def holds_images(self, folder: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for path in self.folders)

    def find(self, cell: str, folder: str = "", split: str | None = None) -> Sequence[int]:
        """The images that a cell fits best, in a table that lies in `folder` and gives `split`."""
        if not folder and (image := self._by_own_name(cell)) is not None:
            return (image,)
        for spelling in _spellings(cell, folder):
            if found := self._candidates(spelling, folder):
                return found if len(found) == 1 else self._best(found, spelling, folder, split)
        return ()

    def _by_own_name(self, cell: str) -> int | None:
        """The usual case, in a few steps: what ends one image's path, and no other's."""
        stem = without_ending(cell)
        found = self._ending_with(stem.casefold())
        return (
            found[0]
            if len(found) == 1 and self.names[found[0]].endswith(cell[len(stem) :])
            else None
        )

    def namesake(self, cell: str) -> str | None:
        """An image with the cell's name, in another folder or with another ending."""
        found = self._ending_with(without_ending(re.split(r"[/\\]", cell)[-1]).casefold())
        return self.names[found[0]] if found else None

    def _candidates(self, cell: str, folder: str) -> Sequence[int]:
        folded = cell.casefold()
        stem = without_ending(folded)
        suffix = folded[len(stem) :]
        # Beside the table first, so that a name which every folder has is not compared with all.
        for tail in _tails(stem, folder.casefold(), self._deepest):
            found = self._ending_with(tail)
            if len(tail) < len(stem):
                found = [i for i in found if self.names[i].count("/") == tail.count("/")]
            if suffix:
                found = [i for i in found if self.names[i].casefold().endswith(suffix)]
            if found:
                return found
        return self._ending_with(folded) if suffix else ()  # "a.jpg" for "a.jpg.png"

    def _ending_with(self, tail: str) -> Sequence[int]:
        """The images whose name, folded and without its file ending, ends with these parts."""
        depth = tail.count("/") + 1
        if depth > self._deepest:
            return ()
        if depth not in self._lookups:
            self._lookups[depth] = self._make_lookup(depth)
        found = self._lookups[depth].get(tail, ())
        return (found,) if isinstance(found, int) else found

    def _make_lookup(self, depth: int) -> _Lookup:
        lookup: _Lookup = {}
        for number, name in enumerate(self.names):
            parts = without_ending(name).casefold().rsplit("/", depth)
            if len(parts) >= depth:
                tail = "/".join(parts[-depth:])
                earlier = lookup.setdefault(tail, number)
                if isinstance(earlier, list):
                    earlier.append(number)
                elif earlier != number:
                    lookup[tail] = [earlier, number]
        return lookup

    def _best(
        self, found: Sequence[int], cell: str, folder: str, split: str | None
    ) -> Sequence[int]:
        if len(found) > 100:  # Hopeless, and comparing them for each row would be quadratic.
            return found
        whole = {cell, f"{folder}/{cell}"}

        def spelt_alike(name: str) -> bool:
            forms = (f"/{name}", f"/{without_ending(name)}")
            return any(form.endswith(f"/{cell}") or f"/{cell}".endswith(form) for form in forms)

        preferences: list[Callable[[int], bool]] = [
            lambda i: bool(whole & {self.names[i], without_ending(self.names[i])}),
            lambda i: self.names[i].startswith(f"{folder}/"),
            lambda i: split is not None and self.split(i) == split,
            lambda i: spelt_alike(self.names[i]),
        ]
        for prefers in preferences:
            found = list(filter(prefers, found)) or found
        return found


def _tails(stem: str, folder: str, deepest: int) -> Iterator[str]:
    if folder:
        yield f"{folder}/{stem}"
    yield stem
    parts = stem.split("/")
    for depth in range(min(deepest, len(parts) - 1), 0, -1):
        yield "/".join(parts[-depth:])


def _spellings(cell: str, folder: str) -> Iterator[str]:
    """The cell as a path, and then as the web address that an annotation tool may have made it."""
    if "/" not in cell and "\\" not in cell:
        yield nfc(cell)
    else:
        path = cell.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(folder, path) if path.startswith("../") else path)
        yield nfc(path.lstrip("/"))
    if "%" in cell or "?" in cell or "upload/" in cell:
        address, _, query = cell.partition("?")
        path = query.removeprefix("d=") if query.startswith("d=") else address
        for prefix in (r"\1", ""):  # The files may be Label Studio's own copies, or the originals.
            yield nfc(_LABEL_STUDIO_UPLOAD.sub(prefix, unquote(path)).lstrip("/"))
