"""A loss that leaves unknown labels out and weighs rare classes up.

Keras takes the third part of each batch, `label_mask`, as the sample weight. That needs a loss
with one value for each class; the stock one averages over the classes first. `class_weight` is no
help either: it looks only at the first positive of each image.

Usage: python examples/masked_loss.py DATA_DIR
"""

import sys
from pathlib import Path

import keras
import pandas as pd
from keras import ops

import image_multilabel


def weighted_crossentropy(pos_weight):
    def loss(labels, logits):
        return pos_weight * labels * ops.softplus(-logits) + (1 - labels) * ops.softplus(logits)

    return loss


def main(data_dir):
    folder = Path(__file__).parent.parent / "dummy_data"
    table = pd.read_csv(folder / "labels.csv", dtype=str)
    table.loc[::3, "star"] = "?"  # As if nobody had looked for stars in a third of the images.
    data = image_multilabel.build(
        folder,
        name="partly_labelled",
        table=table,
        labels={"values": {"?": "unknown"}},
        data_dir=data_dir,
    )
    model = keras.Sequential(
        [
            keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
            keras.layers.GlobalMaxPooling2D(),
            keras.layers.Dense(len(data.class_names)),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), weighted_crossentropy(data.pos_weight("train")))
    model.fit(
        data.batches("train", shuffle=True, dtype="float32"), epochs=5, shuffle=False, verbose=2
    )
    return data, model


if __name__ == "__main__":
    main(sys.argv[1])
