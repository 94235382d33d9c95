"""One record as a float32 image and integer labels, without TensorFlow.

Usage: python examples/record_to_numpy.py DATA_DIR
"""

import sys

import numpy as np

import image_multilabel

data = image_multilabel.Dataset("image_multilabel", data_dir=sys.argv[1])
example = data["images/001.png"]  # Or by position: data.examples("train")[0]

image = example["image"].astype(np.float32) / 255
label_ids = np.flatnonzero(example["labels"])  # With `single = true`: example["label"]
print(image.dtype, image.shape, label_ids, [data.class_names[i] for i in label_ids])
