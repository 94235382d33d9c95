"""Records as TensorFlow writes them."""

import numpy as np
import tensorflow as tf

from tests.helpers import encoded, picture

PIXELS = np.stack([np.asarray(picture(n, (6, 5))) for n in range(3)])


def write_fields(folder, **fields):
    """A record for each of PIXELS. Each field lists its three values, and None leaves one out."""
    fields.setdefault("image", [encoded(picture(n, (6, 5))) for n in range(3)])
    records = [{k: v[n] for k, v in fields.items() if v[n] is not None} for n in range(3)]
    return write_records(folder / "a.tfrecord", records)


def serialized(value, dtype=None):
    return tf.io.serialize_tensor(tf.cast(value, dtype) if dtype else value).numpy()


def write_records(path, records, compression=None):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            example = tf.train.Example()
            for name, value in record.items():
                values = value if isinstance(value, list) else [value]
                kind = {bytes: "bytes_list", float: "float_list"}.get(
                    type([*values, 0][0]), "int64_list"
                )
                getattr(example.features.feature[name], kind).value.extend(values)
            writer.write(example.SerializeToString())
    return path


def labels_by_pixels(data):
    """The labels of each of PIXELS."""
    found = {data[row.filename]["image"].tobytes(): row.labels for row in data.table().itertuples()}
    return [found[pixels.tobytes()] for pixels in PIXELS]
