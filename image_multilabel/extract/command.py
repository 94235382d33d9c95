"""Finds what `extract` was given, and leaves nothing behind if it fails."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from image_multilabel import settings, storage
from image_multilabel.extract import foreign, own
from image_multilabel.extract.options import Options
from image_multilabel.extract.source_writer import Layout, SourceWriter
from image_multilabel.format import manifest
from image_multilabel.problems import SourceError, count
from image_multilabel.versions import stored
from image_multilabel.versions.stored import Stored

_RECORD_FILE = re.compile(r"\.(tfrec|tfr\b|record|npz$)|-\d+-of-\d+(\.gz)?$")


def extract(
    inputs: Sequence[str],
    target: Path,
    data_dir: storage.PathLike | None,
    options: Options,
    say: Callable[[str], None],
) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        cause = "it is not an empty folder, and nothing is overwritten"
        raise SourceError.of("bad path", target, cause, "Give a new folder as --to.")
    write = _reader(inputs, data_dir, options, say)
    existed = target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        folder = SourceWriter(target)
        layout = write(folder)
        folder.finish(layout)
    except BaseException:
        for made in list(target.iterdir()) if existed else [target]:
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    images, classes = count(len(folder), "image"), count(len(layout.class_names), "class")
    say(f"Wrote {images} of {classes} to {target}")


def _reader(
    inputs: Sequence[str],
    data_dir: storage.PathLike | None,
    options: Options,
    say: Callable[[str], None],
) -> Callable[[SourceWriter], Layout]:
    first = inputs[0]
    is_name = settings.NAME.fullmatch(first.partition(":")[0]) and not storage.is_remote(first)
    if len(inputs) == 1 and is_name and not _files(first):
        version = stored.find(first, data_dir)
        if (version.path / manifest.FILE_NAME).exists():
            return lambda folder: own.extract(version, folder)
        inputs = [os.fspath(version.path)]  # Some other TFDS dataset.
    paths: list[str] = []
    for given in inputs:
        if not (found := _files(given)):
            remedy = "Give TFRecord or .npz files, a folder of them, or one dataset's name."
            raise SourceError.of("bad path", given, "there are no record files here", remedy)
        paths += found
    paths = list(dict.fromkeys(paths))
    homes = {storage.absolute(path).parent for path in paths}
    if len(homes) == 1 and ((home := homes.pop()) / manifest.FILE_NAME).exists():
        version, shards = Stored(home), set(map(os.path.basename, paths))
        if shards <= version.sums.keys():
            return lambda folder: own.extract(version, folder, shards)
    return lambda folder: foreign.extract(paths, folder, options, say)


def _files(given: str) -> list[str]:
    path = storage.absolute(given)
    if path.is_dir():
        return sorted(os.fspath(file) for file in path.iterdir() if _RECORD_FILE.search(file.name))
    return [given] if path.exists() else sorted(filter(os.path.isfile, glob.glob(given)))
