"""Trains a small multi-label classifier, and scores it on images that it has not seen.

Usage: python examples/train_keras.py DATA_DIR
"""

import sys
from pathlib import Path

import keras

import image_multilabel

keras.utils.set_random_seed(0)
data = image_multilabel.build(Path(__file__).parent.parent / "dummy_data", data_dir=sys.argv[1])
class_count = len(data.class_names)

model = keras.Sequential(
    [
        keras.layers.Rescaling(2, offset=-1),
        keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
        keras.layers.Dense(class_count),  # A logit for each class: no softmax.
    ]
)
model.compile(
    optimizer=keras.optimizers.Adam(0.005),
    loss=keras.losses.BinaryCrossentropy(from_logits=True),
    metrics=[keras.metrics.AUC(multi_label=True, num_labels=class_count, from_logits=True)],
)
model.fit(
    data.batches("train", 16, shuffle=True, seed=0, dtype="float32"),
    validation_data=data.batches("validation", dtype="float32"),
    epochs=10,
    shuffle=False,  # The batches come shuffled.
    verbose=2,
)
_, macro_auc = model.evaluate(data.batches("test", dtype="float32"), verbose=0)
print(f"macro AUC on test: {macro_auc:.3f}")
