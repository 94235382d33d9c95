"""Tells, by their names, which images look like masks of other images."""

import glob
import re
from collections.abc import Sequence

from image_multilabel.source.files import exclusion
from image_multilabel.source.files.image_files import without_ending

_LOSSLESS = (".png", ".bmp", ".gif", ".tif", ".tiff", ".pgm")
_WORDS = r"masks?|gt|ground[ _-]?truths?|seg|segmentations?(class|object)?|trimaps?"
_FOLDER = re.compile(rf"(\w+[_-])?({_WORDS}|labels?|annotations?)", re.IGNORECASE)
_SUFFIX = re.compile(rf"[ _.-]({_WORDS}|labels?)$", re.IGNORECASE)
_HINTS = ("mask", "gt", "truth", "seg", "trimap", "label", "annotation")
_MOST_GLOBS = 5


def find(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each likely mask, with the image that it would be of."""
    joined = "\n".join(names).lower() + "\n"
    lossless = sum(joined.count(f"{suffix}\n") for suffix in _LOSSLESS)
    if lossless in (0, len(names)) and not any(hint in joined for hint in _HINTS):
        return []
    in_mask_folder = _mask_folders({name.rpartition("/")[0] for name in names})
    by_path: dict[str, str] = {}
    by_stem: dict[str, str] = {}
    doubtful: list[tuple[str, str | None, str | None]] = []
    # Lossy files first: of a.jpg and a.png, the mask is the PNG.
    for name in sorted(names, key=lambda name: name.lower().endswith(_LOSSLESS)):
        path = without_ending(name)
        folder, _, stem = path.rpartition("/")
        twin = by_path.setdefault(path, name)
        if twin != name and name.lower().endswith(_LOSSLESS):
            doubtful.append((name, path, None))
        elif folder in in_mask_folder:
            doubtful.append((name, None, _SUFFIX.sub("", stem)))
        elif _SUFFIX.search(stem):
            doubtful.append((name, _SUFFIX.sub("", path), None))
        else:
            by_stem.setdefault(stem, name)
    pairs = [
        (name, by_path.get(beside or "") or by_stem.get(anywhere or ""))
        for name, beside, anywhere in doubtful
    ]
    return sorted((mask, photo) for mask, photo in pairs if photo)


def globs(masks: Sequence[str], names: Sequence[str]) -> list[str]:
    """A few globs for `exclude` that fit the masks and no other name. Empty if there are none."""
    for choice in (sorted(set(map(_glob, masks))), [f"./{glob.escape(mask)}" for mask in masks]):
        if len(choice) <= _MOST_GLOBS and exclusion.count(choice, names) == len(masks):
            return choice
    return []


def _glob(mask: str) -> str:
    """A glob for the mask's folder, or else for the end of its name."""
    if folder := next(filter(_FOLDER.fullmatch, mask.split("/")[:-1]), None):
        return f"**/{folder}/**"
    stem = without_ending(mask)
    suffix = _SUFFIX.search(stem)
    return f"*{mask[suffix.start() if suffix else len(stem) :]}"


def _mask_folders(folders: set[str]) -> set[str]:
    parts = {part for folder in folders for part in folder.split("/")}
    if any(re.match(r"(no|non|without|un)[ _-]?mask", part, re.IGNORECASE) for part in parts):
        return set()  # Faces with a mask and without.
    of_masks = set(filter(_FOLDER.fullmatch, parts))
    return {folder for folder in folders if not of_masks.isdisjoint(folder.split("/"))}
