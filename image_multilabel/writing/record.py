"""One example as TFDS takes it, and as the record that TFDS would make of it."""

import functools
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from image_multilabel import labels as label_vectors
from image_multilabel.images.normalize import Normalized
from image_multilabel.labels import MOST_CLASSES_UNCOMPRESSED, Labels
from image_multilabel.settings import ImageSettings, Settings
from image_multilabel.source.plan import Plan, Value
from image_multilabel.versions.example_proto import Example

_NO_CLASS = -1
_multi_hot = functools.lru_cache(256)(label_vectors.multi_hot)


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs in order to make records."""

    images: ImageSettings
    class_count: int
    single: bool
    has_mask: bool
    field_names: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings, plan: Plan) -> "Recipe":
        single, names = settings.labels.single, tuple(plan.field_types)
        return cls(settings.images, len(plan.class_names), single, plan.has_mask, names)

    @property
    def compresses_labels(self) -> bool:
        return self.class_count > MOST_CLASSES_UNCOMPRESSED

    def example(
        self, filename: str, image: Normalized, labels: Labels[int], fields: tuple[Value, ...]
    ) -> dict[str, Any]:
        example: dict[str, Any] = {
            "image": image.data,
            "labels": _multi_hot(labels.positive, self.class_count),
            "filename": filename,
            "height": image.height,
            "width": image.width,
        }
        if self.images.format == "raw":
            shape = image.stored_height, image.stored_width, self.images.channels
            example["image"] = np.frombuffer(image.data, np.uint8).reshape(shape)
        if self.single:
            example["label"] = labels.positive[0] if labels.positive else _NO_CLASS
        if self.has_mask:
            example["label_mask"] = label_vectors.mask(labels, self.class_count)
        example.update(zip(self.field_names, fields, strict=True))
        return example

    def serialize(self, example: dict[str, Any]) -> bytes:
        """What TFDS's encoder and serialiser give, in a tenth of the time and a fixed order."""
        message = Example()
        features = message.features.feature
        for name, value in example.items():
            if isinstance(value, int):
                features[name].int64_list.value.append(value)
            elif isinstance(value, str):
                features[name].bytes_list.value.append(value.encode())
            elif isinstance(value, float):
                features[name].float_list.value.append(value)
            elif name == "image":
                features[name].bytes_list.value.append(bytes(value))
            elif self.compresses_labels:
                features[name].bytes_list.value.append(zlib.compress(value.tobytes()))
            else:
                features[name].float_list.value.extend(value.tolist())
        return bytes(message.SerializeToString(deterministic=True))
