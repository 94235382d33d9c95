"""A source with one planted fault of each kind, and a model's scores that see through them."""

import pandas as pd
from PIL import Image

from tests.audit.pictures import COPIES, scene

CLASSES = ["cat", "dog", "fox"]
TOML = """name = "pets"
version = "1.0.0"
[splits]
unlabelled = "predict"
[labels]
files = ["labels.csv"]
"""
# Each image's picture, its split, and its labels as given and as they truly are.
IMAGES = {
    "leak.png": (scene(0), "test", "100", "100"),
    "leak_copy.png": (COPIES["mirror"](scene(0)), "train", "100", "100"),
    "leak_spare.png": (COPIES["half"](scene(0)), None, None, None),
    "twin_a.png": (scene(1), "train", "110", "110"),
    "twin_b.png": (COPIES["bright"](scene(1)), "train", "010", "110"),
    "same_a.png": (scene(2), "train", "001", "001"),
    "same_b.png": (COPIES["gray"](scene(2)), "train", "001", "001"),
    "blank.png": (Image.new("RGB", (160, 120), "gray"), "train", "010", "010"),
    "lacks_fox.png": (scene(3), "train", "100", "101"),
    "no_dog.png": (scene(4), "test", "011", "001"),
    "odd.png": (scene(5), "train", "100", "110"),
    **{f"fine{n}.png": (scene(10 + n), "test", "111", "111") for n in range(3)},
}


def plant(source):
    """Gives the path of the scores. The later an image is listed, the less sure they are."""
    labels, scores = [], []
    for place, (name, (picture, split, given, true)) in enumerate(IMAGES.items()):
        picture.save(source / name)
        if split:
            labels.append([name, split, *given])
            scores.append([name, *(abs(int(cell) - (place + 1) / 100) for cell in true)])
    (source / "dataset.toml").write_text(TOML)
    table = pd.DataFrame(labels, columns=["filename", "split", *CLASSES])
    table.to_csv(source / "labels.csv", index=False)
    path = source.parent / "scores.csv"
    pd.DataFrame(scores, columns=["filename", *CLASSES]).to_csv(path, index=False)
    return path
