"""Recognises what builds leave in a data dir, which may lie inside the source.

It goes by the files alone, so that every command sees the same images, whatever its `--data-dir`.
"""

import os
import re
from collections.abc import Collection
from glob import escape, iglob

from image_multilabel import storage

DOWNLOADS = "downloads"

_VERSION = r"\d+\.\d+\.\d+"
_UNFINISHED = re.compile(
    rf"(incomplete|replaced)\.(\w+_)?{_VERSION}|{_VERSION}\.incomplete\w*|.*\.tmp\.[0-9a-f]{{32}}"
)
_SHARD = re.compile(r"\.(tfrecord|array_record|parquet)-\d{5,}-of-\d{5,}$")
_LOCK = re.compile(rf"\..+-{_VERSION}\.lock")
_DOWNLOAD_CACHE = re.compile(rf"[a-z]\w*-{_VERSION}")
_INFO_FILES = ("dataset_info.json", "features.json")


def is_unfinished(folder_name: str) -> bool:
    """Whether a running or killed build, copy or download made a folder of this name."""
    return bool(_UNFINISHED.fullmatch(folder_name))


def is_built_version(folder_name: str, files: Collection[str]) -> bool:
    """Whether a folder holds a built version, even one that has lost some of its files."""
    if all(name in files for name in _INFO_FILES):
        return True
    return bool(re.fullmatch(_VERSION, folder_name)) and any(map(_SHARD.search, files))


def is_download_cache(folder_name: str, files: Collection[str]) -> bool:
    """Whether this is the cache of one version's `downloads`, wherever it was put."""
    return bool(_DOWNLOAD_CACHE.fullmatch(folder_name)) and bool(files) and not not_fetched(files)


def not_fetched(files: Collection[str]) -> list[str]:
    """The files of a folder that TFDS did not download: beside those it writes a NAME.INFO."""
    notes = {name for name in files if name.endswith(".INFO")}
    return [name for name in files if name not in notes and f"{name}.INFO" not in notes]


def is_data_dir(folder: str, files: Collection[str]) -> bool:
    """Whether a dataset was built, or begun, in this folder."""
    if any(map(_LOCK.fullmatch, files)):
        return True
    if storage.is_remote(folder):
        return False
    marks = (f"*/*.*.*/{_INFO_FILES[0]}", "*/incomplete.*.*.*", "*/.config/metadata.json")
    return any(any(iglob(os.path.join(escape(folder), mark))) for mark in marks)
