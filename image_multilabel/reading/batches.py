"""A tf.data pipeline that batches records before it parses them."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from image_multilabel import storage
from image_multilabel.format import manifest
from image_multilabel.format.record import Encoding, Feature
from image_multilabel.problems import SourceError, quote
from image_multilabel.reading import slices
from image_multilabel.versions import integrity
from image_multilabel.versions.stored import OPEN_AGAIN, REPLACED, Stored

# How tfds.load interleaves shards, which makes our unshuffled order the same as its.
_SHARDS_AT_ONCE = 16
_RECORDS_IN_TURN = 16
_READ_BUFFER_BYTES = 2**20
_SHUFFLE_BYTES = 2**28
_SHUFFLE_RECORDS = 20_000
_REMOTE_BYTES_BETWEEN_CHECKS = 2**26


def pipeline(
    stored: Stored,
    split: str,
    batch_size: int,
    *,
    shuffle: bool,
    seed: int | None,
    as_floats: bool,
    size: tuple[int, int] | None,
    drop_remainder: bool,
) -> Any:
    parts = slices.stretches(stored, split)
    if not (total := sum(len(part.rows) for part in parts)):
        cause = f"{quote(split)} holds no examples"
        raise SourceError.of("empty split", stored.full_name, cause, "Take a larger slice.")
    is_remote = storage.is_remote(stored.path)
    if stored.file_format == "tfrecord" and not is_remote:
        stored.check_shard_sizes()
    unless_replaced = _replacement_check(stored)
    stored_bytes = sum(int(described["numBytes"]) for described in stored.info["splits"])
    stored_records = sum(map(len, stored.splits.values()))
    places = tf.data.Dataset.range(len(parts))
    if shuffle:
        places = places.shuffle(len(parts), seed)
    records = places.map(unless_replaced).interleave(
        _reader(stored, parts), _SHARDS_AT_ONCE, _RECORDS_IN_TURN
    )
    if is_remote:  # A request for every batch would slow it down.
        held = max(1, _REMOTE_BYTES_BETWEEN_CHECKS * stored_records // stored_bytes)
        records = records.batch(min(held, total)).map(unless_replaced).unbatch()
    if shuffle:
        fitting = _SHUFFLE_BYTES * stored_records // stored_bytes
        records = records.shuffle(max(batch_size, min(total, fitting, _SHUFFLE_RECORDS)), seed)
    batches = records.batch(batch_size, drop_remainder)
    length = total // batch_size if drop_remainder else -(-total // batch_size)
    parse = _parser(stored, size, as_floats, tf.identity if is_remote else unless_replaced)
    return (
        batches.map(parse, tf.data.AUTOTUNE)
        .apply(tf.data.experimental.assert_cardinality(length))
        .prefetch(tf.data.AUTOTUNE)
    )


def _replacement_check(stored: Stored) -> Callable[[Any], Any]:
    """Passes on what has been read, unless SHA256SUMS has come to describe other data.

    It is made of TensorFlow's own operations, so that the pipeline can still be serialised.
    """
    digest = stored.current_sums()[manifest.FILE_NAME]
    file = stored.path / integrity.FILE_NAME
    start = file.read_bytes().find(digest.encode())  # A new description does not move the line.
    message = f"{stored.full_name}: {REPLACED}. {OPEN_AGAIN}"

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def check(value: Any) -> Any:
        # Unless the path depends on the value, TensorFlow reads the file once, as a constant.
        text = value[0] if value.dtype == tf.string else tf.as_string(value)
        path = os.fspath(file) + tf.strings.substr(text, 0, 0)
        found = tf.strings.substr(tf.io.read_file(path), start, len(digest))
        with tf.control_dependencies(
            [tf.raw_ops.Assert(condition=found == digest, data=[message])]
        ):
            return tf.identity(value)

    return check  # type: ignore[no-any-return]


def _reader(stored: Stored, parts: list[slices.Stretch]) -> Callable[[Any], Any]:
    """Gives the records of the stretch at a place in `parts`."""
    if stored.file_format == "tfrecord":
        paths = tf.constant([os.fspath(stored.path / part.shard) for part in parts])
        skips = tf.constant([part.skip for part in parts], tf.int64)
        takes = tf.constant([len(part.rows) for part in parts], tf.int64)
        return lambda place: (
            tf.data.TFRecordDataset(paths[place], buffer_size=_READ_BUFFER_BYTES)
            .skip(skips[place])
            .take(takes[place])
        )

    def generate(place: int) -> Iterator[bytes]:
        return map(stored.record, parts[place].rows)

    signature = tf.TensorSpec((), tf.string)
    return lambda place: tf.data.Dataset.from_generator(
        generate, args=[place], output_signature=signature
    )


def _parser(
    stored: Stored, size: tuple[int, int] | None, as_floats: bool, check: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    features = {key: stored.schema.features[key] for key in stored.schema.supervised_keys}

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def parse(records: Any) -> tuple[Any, ...]:
        parsed = tf.io.parse_example(
            check(records), {key: _spec(one) for key, one in features.items()}
        )
        images = _images(parsed.pop("image"), features["image"], size)
        batch = {key: _values(values, features[key]) for key, values in parsed.items()}
        batch["image"] = tf.cast(images, tf.float32) / 255 if as_floats else images
        return tuple(batch[key] for key in features)

    return parse  # type: ignore[no-any-return]


def _spec(feature: Feature) -> Any:
    if feature.encoding not in (Encoding.NUMBERS, Encoding.CLASS_INDEX):
        return tf.io.FixedLenFeature((), tf.string)
    return tf.io.FixedLenFeature(
        feature.shape, tf.float32 if "float" in feature.dtype else tf.int64
    )


def _values(stored: Any, feature: Feature) -> Any:
    """A batch of one feature, from what `_spec` had parsed."""
    if feature.encoding is Encoding.TEXT:
        return stored
    if feature.encoding not in (Encoding.BYTES, Encoding.ZLIB):
        return tf.cast(stored, feature.dtype)
    data = tf.io.decode_compressed(stored, "ZLIB") if feature.encoding is Encoding.ZLIB else stored
    values = tf.reshape(tf.io.decode_raw(data, feature.dtype), (-1, *feature.shape))
    return tf.ensure_shape(values, (stored.shape[0], *feature.shape))


def _images(stored: Any, feature: Feature, size: tuple[int, int] | None) -> Any:
    height, width, channels = feature.shape

    def resize(pixels: Any) -> Any:
        if size in (None, (height, width)):
            return pixels
        return tf.saturate_cast(tf.round(tf.image.resize(pixels, size, antialias=True)), tf.uint8)

    def decode(data: Any) -> Any:
        # The kernel behind decode_png reads JPEG too, and skips decode_image's handling of GIF.
        return resize(tf.ensure_shape(tf.io.decode_png(data, channels), feature.shape))

    if feature.encoding is not Encoding.IMAGE_FILE:
        return resize(_values(stored, feature))
    signature = tf.TensorSpec((*(size or (height, width)), channels), tf.uint8)
    return tf.map_fn(decode, stored, fn_output_signature=signature)
