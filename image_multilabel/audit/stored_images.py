"""A version's images, as the audit looks at them."""

from image_multilabel.format import example_proto
from image_multilabel.images.picture import Pixels
from image_multilabel.versions.stored import Stored


def pixels(stored: Stored, row: int) -> Pixels:
    """The image in a row of the manifest, in 8-bit gray or RGB."""
    values = example_proto.parse(stored.record(row))["image"]
    decoded: Pixels = stored.schema.features["image"].decode(values)
    return decoded
