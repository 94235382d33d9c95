"""One download through TFDS's DownloadManager, with a checksum that applies to it alone."""

import os

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core.download import checksums, download_manager, downloader

ChecksumError = download_manager.NonMatchingChecksumError
DownloadError = tfds.download.DownloadError


def download(
    url: str, cache: epath.Path, checksum: tuple[int, str] | None, *, anew: bool
) -> tuple[str, str]:
    """The path of the download, and the name that the server gave it."""
    manager = tfds.download.DownloadManager(download_dir=cache, force_download=anew)
    # Passed to the constructor, a checksum would stay for every later manager in this process.
    manager._url_infos = {url: checksums.UrlInfo(*checksum, filename=None)} if checksum else {}
    path = manager.download(url)
    return os.fspath(path), downloader.read_url_info(path).filename
