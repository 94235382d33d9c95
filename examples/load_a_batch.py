"""Prints a batch of the demo dataset, with TFDS alone.

Usage: python examples/load_a_batch.py DATA_DIR
"""

import sys

import tensorflow_datasets as tfds

batches, info = tfds.load(
    "image_multilabel:1.0.0", split="train", batch_size=8, with_info=True, data_dir=sys.argv[1]
)
batch = next(iter(tfds.as_numpy(batches)))
print("images", batch["image"].shape, "labels", batch["labels"].shape)
for filename, labels in zip(batch["filename"], batch["labels"], strict=True):
    names = [name for name, flag in zip(info.metadata["class_names"], labels, strict=True) if flag]
    print(filename.decode(), labels, ", ".join(names))
