"""The peak memory of a build of one huge RGBA PNG, with one worker."""

import argparse

import numpy as np
import png
import skimage.data
from PIL import Image

from benchmarks import folders, inputs
from benchmarks.measuring import our_build

STORED_SIZE = 299


def made(side, depth):
    """A source with one enlarged photograph, which is transparent at the left and opaque at the
    right. It is made on first use, and kept."""
    folder = inputs.WORK / f"rgba{depth}_{side}"
    if not (folder / "dataset.toml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(skimage.data.astronaut())
        photo.putalpha(Image.linear_gradient("L").rotate(90).resize(photo.size))
        pixels = np.asarray(photo.resize((side, side), Image.Resampling.BILINEAR))
        writer = png.Writer(side, side, greyscale=False, alpha=True, bitdepth=depth, compression=1)
        with open(folder / "huge.png", "wb") as file:
            writer.write_packed(file, (row.repeat(depth // 8).tobytes() for row in pixels))
        (folder / "labels.csv").write_text("photo_id,people,outdoor\nhuge,1,0\n")
        (folder / "dataset.toml").write_text(f"{inputs.SETTINGS}images.size = {STORED_SIZE}\n")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000, help="in pixels")
    side = parser.parse_args().side
    for depth in (8, 16):
        source = made(side, depth)
        with folders.scratch() as out:
            found = our_build(source, out, "--workers", 1)
        print(
            f"{side**2 / 1e6:g} megapixels of {depth}-bit RGBA, "
            f"a file of {(source / 'huge.png').stat().st_size / 1e6:.0f} MB: "
            f"{found.seconds:.1f} s, {found.largest_process_gb:.2f} GB in the largest process, "
            f"{max(found.peak_gb, found.largest_process_gb):.2f} GB in all",
            flush=True,
        )
