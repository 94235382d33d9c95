"""Draws the images of this folder and writes labels.csv. Run it to make them anew.

Each shape has a hue of its own, so that even a tiny model learns them in seconds.
"""

import colorsys
import csv
import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

HUES = {"circle": 0.0, "square": 0.6, "triangle": 0.33, "star": 0.13}
SPLITS = {"train": 160, "validation": 40, "test": 40}
SIDE = 48
SMOOTHING = 4


def corners(shape, x, y, radius, turn):
    points = {"circle": 40, "square": 4, "triangle": 3, "star": 10}[shape]
    for point in range(points):
        reach = radius * (0.45 if shape == "star" and point % 2 else 1)
        angle = turn + math.tau * point / points
        yield x + reach * math.cos(angle), y + reach * math.sin(angle)


def draw(shapes, chance):
    side = SIDE * SMOOTHING
    image = Image.new("RGB", (side, side), (chance.randint(215, 250),) * 3)
    # A quarter for each shape, so that none hides another.
    for shape, quarter in zip(shapes, chance.sample(range(4), len(shapes)), strict=True):
        x, y = (
            (0.26 + 0.48 * half + chance.uniform(-0.03, 0.03)) * side for half in divmod(quarter, 2)
        )
        outline = corners(
            shape, x, y, chance.uniform(0.16, 0.22) * side, chance.uniform(0, math.tau)
        )
        hue = (HUES[shape] + chance.uniform(-0.02, 0.02)) % 1
        colour = colorsys.hsv_to_rgb(hue, chance.uniform(0.7, 0.9), chance.uniform(0.75, 0.95))
        ImageDraw.Draw(image).polygon(list(outline), tuple(round(255 * level) for level in colour))
    return image.reduce(SMOOTHING)


def main(folder):
    chance = random.Random(0)
    (folder / "images").mkdir(exist_ok=True)
    rows = [["photo_id", "split", *HUES]]
    for split, images in SPLITS.items():
        for _ in range(images):
            name = f"{len(rows):03}"
            shapes = chance.sample(list(HUES), chance.choice([1, 1, 2, 2, 3]))
            draw(shapes, chance).save(folder / "images" / f"{name}.png")
            rows.append([name, split, *(int(shape in shapes) for shape in HUES)])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main(Path(__file__).parent)
