"""`image_multilabel.build`."""

from typing import Any

import tensorflow_datasets as tfds

from image_multilabel import settings as settings_file
from image_multilabel import storage
from image_multilabel.image_multilabel_dataset_builder import Builder
from image_multilabel.reading.dataset import Dataset
from image_multilabel.versions.location import Reference


def build(
    source: storage.PathLike,
    *,
    table: Any = None,
    data_dir: storage.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    register_checksums: bool = False,
    config: str | None = None,
    **settings: Any,
) -> Dataset:
    """Builds a dataset and opens it. The hooks of a subclass beside dataset.toml are run.

    Args:
        source: The folder of images, or a `.toml` file.
        table: A pandas DataFrame to use in place of label files.
        data_dir: Where datasets are kept, by default `~/tensorflow_datasets`.
        overwrite: Whether to replace this version if it is built already.
        workers: The number of processes for image work, by default one for each core.
        register_checksums: Whether to write `checksums/<name>-<version>.tsv`.
        config: The one config to build. By default all are built, and the first is opened.
        **settings: Keys of `dataset.toml`, such as `images={"size": 299}`. They override it.

    Raises:
        SourceError: With every problem that was found. Earlier data is left as it was.
    """
    sources = settings_file.load(source, overrides=settings, table=table).each_config(config)
    modes = tfds.download.GenerateMode
    mode = modes.REUSE_CACHE_IF_EXISTS if overwrite else modes.REUSE_DATASET_IF_EXISTS
    options = tfds.download.DownloadConfig(
        download_mode=mode, register_checksums=register_checksums
    )
    for one in sources:
        builder = Builder(source=one, data_dir=data_dir, workers=workers)
        builder.download_and_prepare(download_config=options)
    first = sources[0]
    return Dataset(
        str(Reference(first.settings.name, first.config, first.settings.version)), data_dir
    )
