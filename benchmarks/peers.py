"""Other ways to do the same job. None of them checks an image.

Usage: python benchmarks/peers.py PEER SOURCE OUT ENDING [SIZE]
"""

import csv
import io
import multiprocessing
import os
import sys
from pathlib import Path

from PIL import Image

PEER, SOURCE, OUT, ENDING = sys.argv[1:5]
SIZE = int(sys.argv[5]) if sys.argv[5:] else None
CORES = os.cpu_count()


def rows():
    with open(f"{SOURCE}/labels.csv") as file:
        _, *lines = csv.reader(file)
    return [(f"{SOURCE}/images/{name}.{ENDING}", list(map(float, flags))) for name, *flags in lines]


def image_bytes(path):
    if SIZE is None:
        with open(path, "rb") as file:
            return file.read()
    output = io.BytesIO()
    image = Image.open(path).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR)
    image.save(output, "JPEG", quality=90)
    return output.getvalue()


def plain():
    import numpy as np
    import tensorflow_datasets as tfds

    class Plain(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "image": tfds.features.Image(shape=(SIZE, SIZE, 3)),
                "labels": tfds.features.Tensor(shape=(7,), dtype=np.float32),
                "filename": tfds.features.Text(),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for path, labels in rows():
                yield path, {"image": image_bytes(path), "labels": labels, "filename": path}

    Plain(data_dir=OUT).download_and_prepare()


def write_shard(number, part):
    import tensorflow as tf

    with tf.io.TFRecordWriter(f"{OUT}/{number}.tfrecord") as writer:
        for path, labels in part:
            features = {
                "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[image_bytes(path)])),
                "labels": tf.train.Feature(float_list=tf.train.FloatList(value=labels)),
                "filename": tf.train.Feature(bytes_list=tf.train.BytesList(value=[path.encode()])),
            }
            writer.write(
                tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()
            )


def script():
    on_every_core(write_shard)


def hf():
    import datasets

    paths, labels = zip(*rows(), strict=True)
    table = datasets.Dataset.from_dict({"filename": paths, "labels": labels})
    mapped = table.map(
        lambda row: {"image": {"bytes": image_bytes(row["filename"]), "path": None}},
        num_proc=CORES,
        features=datasets.Features({**table.features, "image": datasets.Image()}),
    )
    mapped.save_to_disk(OUT)


def only_convert(_, part):
    from image_multilabel.images.normalize import normalize
    from image_multilabel.settings import ImageSettings

    settings = ImageSettings(size=SIZE)
    for path, _ in part:
        normalize(Path(path).read_bytes(), settings)


def floor():
    on_every_core(only_convert)


def on_every_core(work):
    everything = rows()
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.starmap(work, [(core, everything[core::CORES]) for core in range(CORES)])


if __name__ == "__main__":
    {"plain": plain, "script": script, "HF": hf, "floor": floor}[PEER]()
