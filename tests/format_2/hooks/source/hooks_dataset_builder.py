import numpy as np
import tensorflow_datasets as tfds

import image_multilabel


class Builder(image_multilabel.Builder):
    def _features(self):
        sides = tfds.features.Tensor(shape=(2,), dtype=np.int64)
        return super()._features() | {"caption": tfds.features.Text(), "sides": sides}

    def _transform(self, pixels, row):
        return pixels[row["top"] :]

    def _generate_examples(self, *args, **kwargs):
        for key, example in super()._generate_examples(*args, **kwargs):
            sides = [example["height"], example["width"]]
            yield key, {**example, "caption": f"{example['width']} wide", "sides": sides}
