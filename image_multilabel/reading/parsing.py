"""Parses serialised records into batches of tensors, inside a tf.data pipeline."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from image_multilabel.format.record import Encoding, Feature
from image_multilabel.reading.examples import added_features
from image_multilabel.versions.stored import Stored


def batched(
    stored: Stored, records: Any, fields: Sequence[str], batch_size: int, drop_remainder: bool
) -> Any:
    """Batches of records and, if there are any among `fields`, of a subclass's features."""
    if not (names := [name for name in fields if name in stored.metadata.added_features]):
        return records.batch(batch_size, drop_remainder)
    added = added_features(stored, names)  # TFDS decodes them, which it does one by one.

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def decode(record: Any) -> tuple[Any, Any]:
        return record, added.decode_tensors(record)

    return records.map(decode, tf.data.AUTOTUNE).ragged_batch(batch_size, drop_remainder)


def parser(
    stored: Stored,
    fields: Sequence[str] | None,
    size: tuple[int, int] | None,
    as_floats: bool,
    check: Callable[[Any], Any],
) -> Callable[..., Any]:
    """Makes a dict of `fields`, or else a supervised tuple, of what `batched` gives."""
    ours = stored.schema.features
    features = {key: ours[key] for key in fields or stored.schema.supervised_keys if key in ours}
    specs = {key: _spec(one) for key, one in features.items()}
    if "image" in features and features["image"].has_own_shape:
        specs["image/value"] = specs.pop("image")
        specs["image/shape"] = tf.io.FixedLenFeature([3], tf.int64)

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def parse(records: Any, added: dict[str, Any] | None = None) -> Any:
        records = check(records)
        with tf.control_dependencies([records]):
            batch = tf.nest.map_structure(tf.identity, added or {})
        parsed = tf.io.parse_example(records, specs) if specs else {}
        for key, feature in features.items():
            if key == "image":
                images = _images(parsed, feature, size)
                batch[key] = _as_floats(images) if as_floats else images
            else:
                batch[key] = _values(parsed[key], feature)
        return {key: batch[key] for key in fields} if fields else tuple(map(batch.get, features))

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


def _as_floats(images: Any) -> Any:
    return tf.cast(images, tf.float32) / images.dtype.max if images.dtype.is_integer else images


def _images(parsed: dict[str, Any], feature: Feature, size: tuple[int, int] | None) -> Any:
    height, width, channels = feature.shape
    dtype = tf.as_dtype(feature.dtype)

    def resize(pixels: Any) -> Any:
        if size in (None, (height, width)):
            return pixels
        resized = tf.image.resize(pixels, size, antialias=True)
        return tf.saturate_cast(tf.round(resized), dtype) if dtype.is_integer else resized

    def decode_file(data: Any) -> Any:
        # The kernel behind decode_png reads JPEG too, and skips decode_image's handling of GIF.
        return resize(tf.ensure_shape(tf.io.decode_png(data, channels), feature.shape))

    def decode_array(data_and_shape: Any) -> Any:
        data, shape = data_and_shape
        values = tf.io.decode_raw(tf.io.decode_compressed(data, "ZLIB"), dtype)
        return resize(tf.ensure_shape(tf.reshape(values, shape), feature.shape))

    signature = tf.TensorSpec((*(size or (height, width)), channels), dtype)
    if feature.has_own_shape:
        arrays = parsed["image/value"], parsed["image/shape"]
        return tf.map_fn(decode_array, arrays, fn_output_signature=signature)
    if feature.encoding is Encoding.IMAGE_FILE:
        return tf.map_fn(decode_file, parsed["image"], fn_output_signature=signature)
    return resize(_values(parsed["image"], feature))
