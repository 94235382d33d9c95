"""Every use of a private part of TFDS. docs/architecture.md says why each is needed."""

import abc
import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import hashing, writer
from tensorflow_datasets.core.download import checksums, download_manager, downloader
from tensorflow_datasets.core.utils import shard_utils

from image_multilabel.problems import SourceError
from image_multilabel.versions import stored, transfer
from image_multilabel.writing.request import Request

ChecksumError = download_manager.NonMatchingChecksumError
DownloadError = tfds.download.DownloadError

_CACHED_BY_TFDS = ("info", "canonical_version", "supported_versions", "versions", "_example_specs")


class Prepared(NamedTuple):
    """Records that are serialised and in shuffled order, waiting for TFDS to shard them."""

    info: dict[str, Any]
    """The arguments of DatasetInfo."""
    splits: dict[str, tuple[int, int]]
    """The number of records, and their bytes."""
    write_shards: Callable[[dict[str, int], str], None]
    """Takes the number of records for each shard's path, and the file format."""


class HookedBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder whose name, version and features are not known until it has seen its source."""

    name: str
    _prepared: Prepared | None = None

    def _open(self, name: str, version: str, data_dir: epath.Path, file_format: Any = None) -> None:
        """Runs TFDS's constructor, again if need be, for this name and version."""
        for cached in _CACHED_BY_TFDS:
            self.__dict__.pop(cached, None)
        self.name, self.VERSION = name, tfds.core.Version(version)
        self.__module__ = "image_multilabel"  # It is stored, and a subclass's is a folder's name.
        super().__init__(data_dir=data_dir, file_format=file_format)

    @abc.abstractmethod
    def _aim_at_source(self) -> None:
        """Turns from the version that would be loaded to the one that would be built."""

    @functools.cached_property
    def info(self) -> Any:
        """TFDS's own cache cannot be cleared for one builder, and keeps every builder alive."""
        return self._info()

    def is_prepared(self) -> bool:
        return stored.is_built(self.data_path)

    def _manual_dir(self, download_dir: Any, config: Any) -> epath.Path | None:
        manager = self._make_download_manager(
            download_dir, config.replace(register_checksums=False)
        )
        try:
            return epath.Path(manager.manual_dir)
        except AssertionError:  # It is missing or empty.
            return None

    def _write_aside(
        self, data_dir: epath.Path, prepared: Prepared, request: Request
    ) -> epath.Path:
        """TFDS's own build, in another data_dir. Returns the dataset's folder."""
        name, version, real_data_dir = self.name, str(self.version), self.data_dir_root
        config = tfds.download.DownloadConfig(
            try_download_gcs=False,
            num_shards=request.config.num_shards,
            min_shard_size=request.config.min_shard_size,
            max_shard_size=request.config.max_shard_size,
        )
        try:
            self._prepared = prepared
            self._open(name, version, data_dir, request.file_format)
            super().download_and_prepare(download_config=config)
            return self.data_path
        finally:
            self._prepared = None
            self._open(name, version, real_data_dir)

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[Any]:
        """Goes round TFDS's one-process serialiser and its shuffle buffer."""
        if self._prepared is None:
            return list(super()._generate_splits(dl_manager, download_config))
        splits = []
        lengths_by_path: dict[str, int] = {}
        for split, (examples, size) in self._prepared.splits.items():
            shards = download_config.get_shard_config().get_number_shards(size, examples)
            ends = shard_utils.get_shard_boundaries(examples, shards)
            lengths = [end - start for start, end in zip([0, *ends], ends, strict=False)]
            template = self._get_filename_template(split)
            paths = map(os.fspath, template.sharded_filepaths(shards))
            lengths_by_path.update(zip(paths, lengths, strict=True))
            splits.append(
                tfds.core.SplitInfo(
                    name=split, shard_lengths=lengths, num_bytes=size, filename_template=template
                )
            )
        self._prepared.write_shards(lengths_by_path, self.info.file_format.value)
        return splits

    def _log_download_bytes(self) -> None:
        """Silent: it would name the folder aside."""

    def _log_download_done(self) -> None:
        """Silent: the dataset is not in place yet."""


def shuffle_rank(split: str) -> Callable[[str], int]:
    """TFDS stores a split's examples in the order of this function of their keys."""
    rank: Callable[[str], int] = hashing.Hasher(split).hash_key
    return rank


def write_shard(path: str, records: Iterable[bytes], file_format: str) -> None:
    examples: Iterable[tuple[int, bytes]] = enumerate(records)
    if file_format == "parquet":
        examples = list(examples)  # Given an iterator, the adapter drops records after the 100th.
    try:
        writer.ExampleWriter(tfds.core.FileFormat(file_format)).write(path, examples)
    except Exception as error:  # TensorFlow and ArrayRecord report a full disk in their own types.
        raise OSError(getattr(error, "message", None) or str(error)) from error


def updates_metadata(config: Any) -> bool:
    return bool(config.download_mode == tfds.download.GenerateMode.UPDATE_DATASET_INFO)


def download(
    url: str, cache: epath.Path, checksum: tuple[int, str] | None, *, anew: bool
) -> tuple[str, str]:
    """The path of the download, and the name that the server gave it."""
    manager = tfds.download.DownloadManager(download_dir=cache, force_download=anew)
    # Passed to the constructor, a checksum would stay for every later manager in this process.
    manager._url_infos = {url: checksums.UrlInfo(*checksum, filename=None)} if checksum else {}
    path = manager.download(url)
    return os.fspath(path), downloader.read_url_info(path).filename


def adapt_tfds_command() -> None:
    """Inside `tfds build`, takes over two steps for our builders, and leaves others' alone."""
    command: Any = sys.modules.get("tensorflow_datasets.scripts.cli.build")
    if command is None or not hasattr(command, "_make_builder"):
        return
    command._make_builder = functools.partial(_make_builder, command._make_builder)
    steps = command.cli_utils
    steps.download_and_prepare = functools.partial(_build_and_publish, steps.download_and_prepare)


def _make_builder(
    stock: Any, builder_cls: Any, overwrite: bool, fail_if_exists: bool, **kwargs: Any
) -> Any:
    """Stock, --overwrite deletes the old data here. It reaches the build as a download mode too."""
    if not issubclass(builder_cls, HookedBuilder):
        return stock(builder_cls, overwrite, fail_if_exists, **kwargs)

    def for_building(**arguments: Any) -> HookedBuilder:
        builder: HookedBuilder = builder_cls(**arguments)
        builder._aim_at_source()
        return builder

    try:
        return stock(for_building, False, fail_if_exists, **kwargs)
    except SourceError as error:
        sys.exit(f"error: {error}")


def _build_and_publish(stock: Any, builder: Any, publish_dir: Any, **options: Any) -> None:
    """Stock, --publish_dir copies file by file, over whatever is there, capped or not."""
    if not isinstance(builder, HookedBuilder):
        stock(builder=builder, publish_dir=publish_dir, **options)
        return
    if (
        publish_dir
        and options["skip_if_published"]
        and stored.is_built(publish_dir / builder.info.full_name)
    ):
        print(f"{builder.info.full_name} is already in {publish_dir}.")
        return
    try:
        stock(builder=builder, publish_dir=None, **options)
        if publish_dir:
            name = f"{builder.name}:{builder.version}"
            print(transfer.copy(name, builder.data_dir_root, publish_dir, share=True))
    except SourceError as error:
        if multiprocessing.parent_process():  # A pool would wait for ever for a worker that exits.
            raise
        sys.exit(f"error: {error}")
