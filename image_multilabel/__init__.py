"""Folders of images and their labels in, a checked, versioned TensorFlow dataset out.

The four names in `__all__` are the public interface. Every module in the package is private.
"""

import importlib
import sys
from typing import TYPE_CHECKING

import wrapt

if TYPE_CHECKING:
    from image_multilabel.api import build
    from image_multilabel.image_multilabel_dataset_builder import Builder
    from image_multilabel.problems import SourceError
    from image_multilabel.reading.dataset import Dataset

__all__ = ["Builder", "Dataset", "SourceError", "build"]

# Imported on first use, so that the command and the workers start quickly.
_HOMES = {
    "Builder": "image_multilabel_dataset_builder",
    "Dataset": "reading.dataset",
    "SourceError": "problems",
    "build": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _register_builder(_tfds: object) -> None:
    # If it is the builder's base class that is importing TFDS, the builder cannot be defined yet.
    if f"{__name__}.tfds_compat.builder_base" not in sys.modules:
        importlib.import_module(f"{__name__}.{_HOMES['Builder']}")


# Runs now if TFDS is imported, and otherwise as soon as it is.
wrapt.register_post_import_hook(_register_builder, "tensorflow_datasets")
