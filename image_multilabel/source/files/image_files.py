"""Finds the images under `images.paths`."""

import re
from collections.abc import Iterable, Iterator

from etils import epath

from image_multilabel import storage
from image_multilabel.problems import Problem, SourceError
from image_multilabel.source.files import archives
from image_multilabel.source.files.tree import (
    IMAGE_ENDINGS,
    USUAL_IMAGE_SUFFIXES,
    Files,
    Tree,
    add_distinct,
    ending,
)

# Not worth opening to see whether they are images. Camera raw files begin like a TIFF.
_OTHER_ENDINGS = {
    *("csv", "tsv", "txt", "json", "jsonl", "xml", "toml", "lock", "md", "py", "xlsx", "parquet"),
    *("npy", "npz", "mat", "xmp", "dng", "nef", "cr2", "arw", "pef"),
}
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|BM.{4}\0{4}|RIFF.{4}WEBP|II\*\0|MM\0\*|.{4}ftyp(avif|hei|mif1)",
    re.DOTALL,
)


def find(
    tree: Tree, patterns: tuple[str, ...], scratch: epath.Path, encoding: str | None = None
) -> tuple[Files, archives.Unpacked]:
    """The images that the patterns select, and all files that were unpacked into `scratch`.

    Archives are unpacked where a pattern names them, or finds nothing else.
    """
    images: Files = {}
    packed: Files = {}
    for pattern in patterns:
        files = tree.select(pattern) if pattern == "." else tree.require(pattern, "images.paths")
        loose = _images_among(files)
        if images:
            add_distinct(images, loose)
        else:
            images = loose
        if not loose:
            packed |= {name: path for name, path in files.items() if archives.is_archive(name)}
    if unreadable := [name for pattern in patterns for name in tree.searched(pattern).unreadable]:
        raise SourceError.of(
            "bad path",
            unreadable[0],
            "this folder may hold images, and you have no permission to read it",
            "Change its permissions, or name the other folders in `paths` under [images].",
        )
    members = archives.unpack(packed, scratch, encoding)
    add_distinct(images, _images_among(members.files))
    if not images:
        remedy = 'Give the folder that holds them, or name it under [images]: paths = ["photos"]'
        none = Problem("no images", ", ".join(patterns), None, "no images were found", remedy)
        raise SourceError([none, *passed_over(tree, patterns)])
    return images, members


def passed_over(tree: Tree, patterns: tuple[str, ...]) -> list[Problem]:
    """Warnings about the images that lie among the files of a data dir."""
    folders = {name for pattern in patterns for name in tree.searched(pattern).passed_over}
    cause = "this folder is part of a data dir, so the images in it are left out"
    remedy = "If they belong to the source, move them to another folder."
    return [Problem("images in a data dir", name, None, cause, remedy) for name in sorted(folders)]


def without_ending(name: str) -> str:
    """The name without its image file ending, if it has one."""
    stem, dot, tail = name.rpartition(".")
    return stem if dot and tail.lower() in IMAGE_ENDINGS else name


def without_endings(names: Iterable[str]) -> Iterator[str]:
    """`without_ending` for many names, of which the usual ones need no call."""
    return (
        name
        if "." not in name
        else name[:-4]
        if name[-4:] in {".jpg", ".png"}
        else without_ending(name)
        for name in names
    )


def _images_among(files: Files) -> Files:
    images = files.copy()  # Quicker than entering them one by one.
    for name in [name for name in files if not name.endswith(USUAL_IMAGE_SUFFIXES)]:
        if not _is_image(name, files[name]):
            del images[name]
    return images


def _is_image(name: str, path: str) -> bool:
    suffix = ending(name)
    if suffix in IMAGE_ENDINGS or suffix in _OTHER_ENDINGS:
        return suffix in IMAGE_ENDINGS
    try:
        with storage.open_file(path) as file:
            return bool(_SIGNATURES.match(file.read(16)))
    except OSError:
        return False
