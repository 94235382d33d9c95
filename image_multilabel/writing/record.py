"""One example as TFDS takes it, and as the record that TFDS would make of it."""

import functools
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from image_multilabel import labels as label_vectors
from image_multilabel.format import example_proto
from image_multilabel.images.normalize import Normalized
from image_multilabel.labels import MOST_CLASSES_UNCOMPRESSED, Labels
from image_multilabel.settings import ImageSettings, Settings
from image_multilabel.source.plan import Plan, Value

_NO_CLASS = -1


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
        shape = image.stored_height, image.stored_width, self.images.channels
        raw = self.images.format == "raw"
        return {
            "image": np.frombuffer(image.data, np.uint8).reshape(shape) if raw else image.data,
            "filename": filename,
            **self.common_features(labels, image.height, image.width),
            **dict(zip(self.field_names, fields, strict=True)),
        }

    def common_features(self, labels: Labels[int], height: int, width: int) -> dict[str, Any]:
        """Those that many examples share."""
        features: dict[str, Any] = {
            "labels": label_vectors.multi_hot(labels.positive, self.class_count),
            "height": height,
            "width": width,
        }
        if self.single:
            features["label"] = labels.positive[0] if labels.positive else _NO_CLASS
        if self.has_mask:
            features["label_mask"] = label_vectors.mask(labels, self.class_count)
        return features


class Serializer:
    """Gives the record that TFDS's encoder and serialiser would make of `Recipe.example`."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._common_entries = functools.cache(self._encode_common)

    def record(
        self, filename: str, image: Normalized, labels: Labels[int], fields: tuple[Value, ...]
    ) -> bytes:
        entries = [
            example_proto.entry("image", image.data),
            example_proto.entry("filename", filename),
            self._common_entries(labels, image.height, image.width),
            *map(example_proto.entry, self._recipe.field_names, fields),
        ]
        return example_proto.serialize(entries)

    def _encode_common(self, labels: Labels[int], height: int, width: int) -> bytes:
        features = self._recipe.common_features(labels, height, width)
        for name, value in features.items():
            if self._recipe.compresses_labels and isinstance(value, np.ndarray):
                features[name] = zlib.compress(value.tobytes())
        return b"".join(map(example_proto.entry, features, features.values()))
