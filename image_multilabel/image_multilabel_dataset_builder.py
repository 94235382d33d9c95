"""The TFDS builder."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import tensorflow_datasets as tfds
from etils import epy

from image_multilabel import storage
from image_multilabel.building import targets
from image_multilabel.building.request import BuildRequest
from image_multilabel.problems import SourceError
from image_multilabel.settings import Source
from image_multilabel.tfds_compat import builder_base, command_patch
from image_multilabel.versions import location

with epy.lazy_imports():  # A program that only loads needs none of these.
    from image_multilabel.building import generation
    from image_multilabel.building.subclass import subclass_file
    from image_multilabel.tfds_compat import features, sharding
    from image_multilabel.workflows import build

_Example = dict[str, Any]


class Builder(builder_base.ReopenableBuilder):
    """Builds a multi-label image dataset from a folder of images and their labels.

    A subclass may override `_features`, `_transform` and `_generate_examples`:

        class Builder(image_multilabel.Builder):
            def _features(self):
                return super()._features() | {"area": np.float32}

            def _generate_examples(self, *args, **kwargs):
                for key, example in super()._generate_examples(*args, **kwargs):
                    yield key, {**example, "area": example["height"] * example["width"]}

    Args:
        source: The folder, or its `.toml` file. A subclass whose module lies beside a
            `dataset.toml` needs none; otherwise TFDS's `manual_dir` is used.
        data_dir: Where datasets are kept, by default `~/tensorflow_datasets`.
        version: The version to open. By default, that of `source`, or else the highest built.
        file_format: "tfrecord" (the default), "array_record" or "parquet".
        workers: The number of processes for image work, by default one for each core.
        config: The name of a `[configs.NAME]` in dataset.toml. By default, the first.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Pass the folder of your images and labels as --manual_dir."

    _job: "generation.Job"
    """What the methods below work from. It exists only during a build."""

    def _info(self) -> Any:
        """Declares the features. They depend on the labels, so a load restores the stored ones."""
        if not hasattr(self, "_job"):
            return tfds.core.DatasetInfo(builder=self)
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(self._features()),
            supervised_keys=self._job.schema.supervised_keys,
            metadata=tfds.core.MetadataDict(class_names=list(self._job.class_names)),
            **generation.credits(self._job.settings, self._job.cap),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, _Example]]]:
        return {name: self._generate_examples(split) for name, split in self._job.splits.items()}

    def _generate_examples(self, split: Iterable[_Example]) -> Iterator[tuple[str, _Example]]:
        """Yields each image of a split under its filename. The workers keep ahead of it."""
        for example in split:
            yield example["filename"], example

    def _features(self) -> dict[str, Any]:
        """The features of the record, by name."""
        return features.declare(self._job.schema, self._job.class_names)

    def _transform(self, pixels: Any, row: dict[str, Any]) -> Any:
        """Changes an image before it is resized. It runs in the workers.

        Args:
            pixels: The upright image at full size, of shape (height, width, channels).
            row: Its `filename`, the names of its `labels`, and the columns in `keep`.
        """
        return pixels

    def _example_writer(self) -> Any:
        return sharding.example_writer(self.info.file_format)

    def download_and_prepare(
        self,
        *,
        download_dir: storage.PathLike | None = None,
        download_config: Any = None,
        file_format: Any = None,
        permissions: Any = None,
    ) -> None:
        """Builds the version, or confirms that the built one has this data. Raises SourceError.

        The arguments are TFDS's. As in TFDS itself, `permissions` has no effect: the umask decides.
        """
        options = download_config or tfds.download.DownloadConfig()
        target = targets.to_build(self._arguments)
        source = target.source
        if not source and (manual_dir := self._manual_dir(download_dir, options)):
            source = targets.from_manual_dir(manual_dir, target.location)
        if not source:
            self._refuse_damage()
            wants_a_build = options.manual_dir or options.download_mode.overwrite_dataset
            if wants_a_build or not self.is_prepared():
                raise targets.nothing_to_build(options.manual_dir)
            return
        request = BuildRequest(
            source,
            target.location,
            storage.absolute(download_dir or target.location.data_dir / "downloads"),
            options,
            _format_name(file_format) or self._arguments.file_format,
            self._arguments.workers,
        )
        self._open_target(target)
        try:
            build.run(self._with_hooks_of(source), request)
        except BaseException:
            with suppress(OSError):  # The disk may be gone, and the build's own error says more.
                self._open_target(target)
            raise
        self._open_target(target)

    def __init__(
        self,
        *,
        source: storage.PathLike | Source | None = None,
        data_dir: storage.PathLike | None = None,
        version: Any = None,
        file_format: Any = None,
        workers: int | None = None,
        config: Any = None,
    ) -> None:
        self._arguments = targets.Arguments(
            builder_class=type(self),
            source=_as_path(source),
            data_dir=storage.reachable(location.data_dir_or_default(data_dir)),
            version=None if not version or str(version) == "experimental_latest" else str(version),
            config=str(getattr(config, "name", config)) if config else None,
            file_format=_format_name(file_format),
            workers=workers,
        )
        self._open_target(targets.to_load(self._arguments))

    def __getstate__(self) -> dict[str, Any]:
        return {"_arguments": self._arguments, "_target": self._target} | self._added_attributes()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._open_target(self._target)

    def _added_attributes(self) -> dict[str, Any]:
        """The instance's attributes that a subclass has set."""
        found = self._attributes_not_of_tfds()
        return {
            name: found[name] for name in found if name not in ("_arguments", "_target", "_job")
        }

    @builder_base.classproperty  # type: ignore[untyped-decorator]
    @classmethod
    def BUILDER_CONFIGS(cls) -> list[Any]:
        """The configs in the dataset.toml beside a subclass."""
        with suppress(SourceError):  # Loading needs no source, and a build reports its faults.
            return cls._configs_of(None)
        return []

    @classmethod
    def _configs_of(cls, source: Any) -> list[Any]:
        return _configs(targets.read_source(cls, _as_path(source)))

    def _open_target(self, target: targets.Target) -> None:
        self.__dict__.pop("_job", None)
        self._target = target
        self._open(target.location, _configs(target.source))

    def _open_for_building(self) -> None:
        self._open_target(targets.to_build(self._arguments))

    def _declare(self, job: "generation.Job", file_format: str | None = None) -> Any:
        """Makes `info` that of the version which is being built, and returns it."""
        self._job = job
        self.info = self._info()
        self.info.set_file_format(file_format)
        return self.info

    def _with_hooks_of(self, source: Source) -> "Builder":
        """The builder whose hooks are to run: this one, or the subclass beside the source."""
        if type(self) is not Builder:
            return self
        builder: Builder = subclass_file.builder_for(source, self.data_dir_root) or self
        builder._open_target(self._target)
        return builder


def _configs(source: Source | None) -> list[Any]:
    configs = source.settings.configs.items() if source else ()
    return [tfds.core.BuilderConfig(name, description=own.description) for name, own in configs]


def _as_path(source: Any) -> Any:
    """`tfds build image_multilabel/source=2024` passes a number."""
    return str(source) if isinstance(source, int | float) else source


def _format_name(file_format: Any) -> str | None:
    return str(tfds.core.FileFormat(file_format).value) if file_format else None


command_patch.apply()
