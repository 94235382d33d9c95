"""Has TFDS decide the order, number, bounds and names of shards, and write its metadata."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from numpy.typing import NDArray
from tensorflow_datasets.core import hashing, writer
from tensorflow_datasets.core.utils import shard_utils

from image_multilabel.format.tfrecord import TFRecordWriter


class Shuffler:
    """Works out the order in which TFDS's own shuffler would store a split's examples."""

    def __init__(self, split: str) -> None:
        self._hash = hashing.Hasher(split).hash_key
        self._hashes = bytearray()

    def add(self, key: str | int | bytes) -> None:
        self._hashes += self._hash(key).to_bytes(16)

    def order(self) -> NDArray[np.int64]:
        """The keys' numbers, counted as they were added."""
        high, low = np.frombuffer(bytes(self._hashes), ">u8").reshape(-1, 2).T
        return np.lexsort((low, high))


def lay_out(
    info: Any, split: str, examples: int, total_bytes: int, options: Any, folder: epath.Path
) -> Any:
    """The SplitInfo that TFDS's writer would give. `options` is the DownloadConfig."""
    shards = options.get_shard_config().get_number_shards(total_bytes, examples)
    bounds = [0, *shard_utils.get_shard_boundaries(examples, shards)]
    template = tfds.core.ShardedFileTemplate(
        data_dir=folder,
        dataset_name=info.name,
        split=split,
        filetype_suffix=info.file_format.file_suffix,
    )
    lengths = [end - start for start, end in itertools.pairwise(bounds)]
    return tfds.core.SplitInfo(split, lengths, num_bytes=total_bytes, filename_template=template)


def write_info(
    info: Any, splits: Iterable[Any], metadata: dict[str, Any], folder: epath.Path
) -> None:
    info.set_splits(tfds.core.SplitDict(list(splits)))
    # What a subclass put there stays, but cannot stand in for ours.
    added = {key: value for key, value in (info.metadata or {}).items() if key not in metadata}
    info._metadata = tfds.core.MetadataDict(metadata | added)
    info.write_to_directory(folder)


def with_credits(builder: Any, folder: epath.Path, credits: dict[str, Any]) -> Any:
    """The DatasetInfo in `folder`, with another description, homepage, citation and license."""
    old = tfds.builder_from_directory(folder).info
    info = tfds.core.DatasetInfo(
        builder=builder,
        features=old.features,
        supervised_keys=old.supervised_keys,
        metadata=old.metadata,
        split_dict=old.splits,
        **credits,
    )
    info.set_file_format(old.file_format)
    return info


def example_writer(file_format: Any) -> Any:
    """What `_example_writer` returns: it writes the serialised examples of one shard."""
    if file_format == tfds.core.FileFormat.TFRECORD:
        return TFRecordWriter()
    return _AdapterWriter(file_format)


class _AdapterWriter(writer.ExampleWriter):
    def write(self, path: Any, examples: Iterable[tuple[Any, bytes]]) -> None:
        if self.file_format == tfds.core.FileFormat.PARQUET:
            examples = list(examples)  # Given an iterator, it drops the records after the 100th.
        try:
            super().write(path, examples)
        except RuntimeError as error:  # How ArrayRecord reports a full disk.
            raise OSError(str(error)) from error
