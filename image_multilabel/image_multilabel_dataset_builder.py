"""The TFDS builder."""

import fnmatch
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow_datasets as tfds
from etils import epath, epy

from image_multilabel import settings, storage
from image_multilabel.problems import SourceError
from image_multilabel.settings import Source
from image_multilabel.versions import stored
from image_multilabel.writing import origin, tfds_hooks
from image_multilabel.writing.request import Request

with epy.lazy_imports():  # A program that only loads needs none of these.
    from image_multilabel.writing import build, plain


class Builder(tfds_hooks.HookedBuilder):
    """Builds a multi-label image dataset from a folder of images and their labels.

    Args:
        source: The folder, or its `.toml` file. A subclass whose module lies beside a
            `dataset.toml` needs none; otherwise TFDS's `manual_dir` is used.
        data_dir: Where datasets are kept, by default `~/tensorflow_datasets`.
        version: The version to open. By default, that of `source`, or else the highest built.
        file_format: "tfrecord" (the default), "array_record" or "parquet".
        workers: The number of processes for image work, by default one for each core.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Pass the folder of your images and labels as --manual_dir."

    def __init__(
        self,
        *,
        source: storage.PathLike | Source | None = None,
        data_dir: storage.PathLike | None = None,
        version: Any = None,
        file_format: Any = None,
        workers: int | None = None,
        config: None = None,
    ) -> None:
        if config is not None:
            raise ValueError(f"This builder has no configs, and was given {config!r}.")
        # `tfds build image_multilabel/source=2024` passes a number.
        self._given = str(source) if isinstance(source, int | float) else source
        self._home = stored.data_dir_or_default(data_dir)
        self._wanted_version = (
            None if not version or str(version) == "experimental_latest" else str(version)
        )
        self._file_format = tfds.core.FileFormat(file_format).value if file_format else None
        self._workers = workers
        self._open_for_loading()

    def _info(self) -> Any:
        # Features depend on the data: a build supplies them, and a load restores the stored ones.
        return tfds.core.DatasetInfo(
            builder=self, **(self._prepared.info if self._prepared else {})
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, Any]]]:
        source = self._source or origin.from_manual_dir(
            dl_manager.manual_dir, self.name, str(self.version)
        )
        splits = plain.splits(source, epath.Path(dl_manager.download_dir))
        return {name: self._generate_examples(split) for name, split in splits.items()}

    def _generate_examples(self, split: "plain.Split") -> Iterator[tuple[str, Any]]:
        """One at a time. A build makes the same examples on every core; see `writing/build.py`."""
        yield from plain.examples(split)

    def download_and_prepare(
        self,
        *,
        download_dir: storage.PathLike | None = None,
        download_config: Any = None,
        file_format: Any = None,
        permissions: Any = None,
    ) -> None:
        """Builds the version, unless it is there already. Raises SourceError."""
        self._refuse_overrides()
        config = download_config or tfds.download.DownloadConfig()
        if not (source := self._source_to_build(download_dir, config)):
            return
        root = self.data_dir_root
        file_format = tfds.core.FileFormat(file_format).value if file_format else self._file_format
        downloads = storage.absolute(download_dir or root / "downloads")
        build.run(Request(source, root, downloads, config, file_format, self._workers), self)
        self._open(self.name, str(self.version), root)

    def __getstate__(self) -> dict[str, Any]:
        names = "_given", "_home", "_wanted_version", "_file_format", "_workers"
        return {name: getattr(self, name) for name in names} | {
            "opened": (self.name, str(self.version))
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, version = state.pop("opened")
        self.__dict__.update(state)
        self._open(name, version, self._home)

    @functools.cached_property
    def _source(self) -> Source | None:
        given = self._given or origin.folder_of_subclass(type(self))
        if given is None or isinstance(given, Source):
            return given
        return settings.load(given, defaults={"version": str(type(self).VERSION)})

    def _open_for_loading(self) -> None:
        """Opens what `tfds.load` would open without this class: loading needs no source."""
        try:
            source = self._source
        except SourceError:
            if self._given or not self._built_versions(type(self).name):
                raise
            source = None
        name = source.settings.name if source else type(self).name
        own = source.settings.version if source else str(type(self).VERSION)
        wanted = self._wanted_version or (own if self._given else "*")
        built = fnmatch.filter(self._built_versions(name), wanted)
        exact = settings.VERSION.fullmatch(wanted)
        self._open(name, built[-1] if built else wanted if exact else own, self._home)

    def _aim_at_source(self) -> None:
        self.__dict__.pop("_source", None)  # dataset.toml may have been edited since.
        source, wanted = self._source, self._wanted_version
        if source and wanted and not fnmatch.fnmatch(source.settings.version, wanted):
            raise origin.other_version(source, wanted)
        if source:
            self._open(source.settings.name, source.settings.version, self._home)
        elif not wanted:
            self._open(self.name, str(type(self).VERSION), self._home)

    def _source_to_build(self, download_dir: storage.PathLike | None, config: Any) -> Source | None:
        """None if the dataset is built and there is no source to compare it with."""
        manual_dir = None if self._source else self._manual_dir(download_dir, config)
        if not self._source and not manual_dir:
            if (
                self.is_prepared()
                and not config.manual_dir
                and not config.download_mode.overwrite_dataset
            ):
                return None
            raise origin.nothing_to_build(config.manual_dir)
        self._aim_at_source()
        return self._source or origin.from_manual_dir(manual_dir, self.name, str(self.version))

    def _built_versions(self, name: str) -> list[str]:
        return stored.versions_in(self._home / name)

    def _refuse_overrides(self) -> None:
        for method in ("_split_generators", "_generate_examples"):
            if getattr(type(self), method) is not getattr(Builder, method):
                raise TypeError(
                    f"{type(self).__name__} overrides {method}, which a build does not go through. "
                    "Use dataset.toml, or pass a DataFrame to image_multilabel.build."
                )


tfds_hooks.adapt_tfds_command()
