"""Pictures with detail at every scale, as photos have, and the ways in which they are copied."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps


def scene(seed, size=(160, 120)):
    chance = np.random.default_rng(seed)
    layers = [
        np.asarray(
            Image.fromarray(chance.integers(256, size=(side, side, 3), dtype=np.uint8)).resize(
                size, Image.Resampling.BICUBIC
            )
        )
        for side in (3, 6, 12, 24)
    ]
    return ImageOps.autocontrast(
        Image.fromarray(np.average(layers, 0, [4, 3, 2, 2]).astype(np.uint8))
    )


def captioned(image):
    image = image.copy()
    ImageDraw.Draw(image).text(
        (20, 104), "(c) example", "white", stroke_width=1, stroke_fill="black"
    )
    return image


COPIES = {
    "saved": lambda image: image,
    "half": lambda image: image.reduce(2),
    "bright": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "gray": lambda image: image.convert("L"),
    "mirror": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "crop": lambda image: image.crop((14, 2, 158, 110)),
    "turned_crop": lambda image: image.crop((2, 5, 154, 119)).rotate(270, expand=True),
    "caption": captioned,
    "border": lambda image: ImageOps.expand(image, 6, "white"),
}
