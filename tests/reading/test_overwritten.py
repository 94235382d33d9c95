"""A reader that is open while its version is replaced."""

import pickle
from contextlib import suppress

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from image_multilabel import Builder, Dataset, SourceError, settings
from tests.helpers import pets

MODES = tfds.download.GenerateMode


@pytest.fixture
def rebuild(source, data_dir):
    pets(source, 120)

    def rebuild(classes, shards=40, mode=MODES.REUSE_CACHE_IF_EXISTS, file_format=None, **more):
        loaded = settings.load(source, overrides={"labels": {"classes": classes}, **more})
        options = tfds.download.DownloadConfig(num_shards=shards, download_mode=mode)
        builder = Builder(source=loaded, data_dir=data_dir, workers=1, file_format=file_format)
        builder.download_and_prepare(download_config=options)
        return Dataset("pets", data_dir)

    return rebuild


def labels_in(batches):
    return [labels.numpy().tolist() for _, labels in batches]


@pytest.mark.parametrize("file_format", ["tfrecord", "parquet"])
@pytest.mark.parametrize("new_shards", [40, 3])
def test_every_reader_refuses_the_new_data(rebuild, file_format, new_shards):
    data = rebuild(["cat", "dog"], file_format=file_format)
    batches, pickled = data.batches("train", 4), pickle.dumps(data.examples())
    labels_in(batches)
    rebuild(["dog", "cat"], new_shards, file_format=file_format)
    with pytest.raises(tf.errors.OpError, match="replaced since it was opened"):
        next(iter(batches))
    examples = pickle.loads(pickled)
    for read in (data.batches, lambda: examples[0]):
        with pytest.raises(SourceError, match="replaced since it was opened"):
            read()
    with suppress(SourceError):  # Of Parquet, it may still hold the old records.
        assert data["2.png"]["labels"].tolist() == [1, 0]


def test_an_iterator_that_is_midway_does_not_go_on_into_new_shards(rebuild):
    batches = rebuild(["cat", "dog"]).batches("train", 1)
    options = tf.data.Options()
    options.autotune.enabled = False  # Else it may have read all of so small a dataset ahead.
    expected, iterator = labels_in(batches), iter(batches.with_options(options))
    seen = labels_in([next(iterator)])
    rebuild(["dog", "cat"])
    with pytest.raises(tf.errors.OpError, match="replaced since it was opened"):
        seen.extend(labels.numpy().tolist() for _, labels in iterator)
    assert seen == expected[: len(seen)]


def test_a_new_description_disturbs_no_reader(rebuild):
    data = rebuild(["cat", "dog"])
    batches, pickled = data.batches("train", 4), pickle.dumps(data.examples())
    expected = labels_in(batches)
    rebuild(["cat", "dog"], mode=MODES.UPDATE_DATASET_INFO, description="New.")
    assert labels_in(batches) == labels_in(data.batches("train", 4)) == expected
    assert len(list(pickle.loads(pickled))) == 120


def test_an_iterator_can_still_be_checkpointed(rebuild, tmp_path):
    iterator = iter(rebuild(["cat", "dog"]).batches("train", 4))
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    next(iterator)
    saved = checkpoint.save(str(tmp_path / "checkpoint"))
    rest = labels_in(iterator)
    checkpoint.restore(saved)
    assert labels_in(iterator) == rest
