"""Time and memory at full size. It needs about 20 GB of disk."""

import shutil
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.measuring import emptied, measure, our_build, warm


def enlarged(spec, count):
    """The source repeated up to `count`. A number after each file's end makes its bytes differ."""
    source, folder = inputs.made(spec), spec._replace(count=count).folder
    if not (folder / "dataset.toml").exists():
        header, *rows = (source / "labels.csv").read_text().splitlines()
        lines = [header]
        for first, row in enumerate(rows):
            name, flags = row.split(",", 1)
            data = (source / f"images/{name}.{spec.ending}").read_bytes()
            for number in range(first, count, len(rows)):
                if number % 1000 == 0:
                    (folder / f"images/{number // 1000}").mkdir(parents=True, exist_ok=True)
                lines.append(f"{number // 1000}/{number:07},{flags}")
                with open(
                    f"{folder}/images/{number // 1000}/{number:07}.{spec.ending}", "wb"
                ) as file:
                    file.write(data + number.to_bytes(4))
        (folder / "labels.csv").write_text("\n".join(lines))
        shutil.copy(source / "dataset.toml", folder)
    return folder


if __name__ == "__main__":
    out = inputs.WORK / "out"
    for spec, count in [(inputs.PHOTOS, 95_000), (inputs.TINY, 1_000_000)]:
        warm(source := enlarged(spec, count))
        found = our_build(source, emptied(out))
        print(f"{count:,} {spec.ending}: {found}, {count / found.seconds:,.0f} a second")
        command, page = Path(sys.executable).with_name("image-multilabel"), out / "report.html"
        found = measure(command, "report", "bench", "--data-dir", out, "--out", page)
        print(f"  report: {found}, a page of {page.stat().st_size / 1e6:.2f} MB", flush=True)
    emptied(out)
