"""A version's images, as the audit looks at them."""

from image_multilabel.format import example_proto
from image_multilabel.format.record import Feature
from image_multilabel.images import display
from image_multilabel.images.picture import Pixels
from image_multilabel.versions.stored import Stored


def pixels(stored: Stored, row: int) -> Pixels:
    """The image in a row of the manifest, in 8-bit gray or RGB."""
    return in_record(stored.record(row), stored.schema.features["image"])


def in_record(record: bytes, image: Feature) -> Pixels:
    return display.stretched(image.found_in(example_proto.parse(record), "image"))
