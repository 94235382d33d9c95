"""Time and memory at full size. It needs about 20 GB of disk."""

import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.measuring import emptied, measure, our_build, warm

if __name__ == "__main__":
    out = inputs.WORK / "out"
    for spec in (inputs.PHOTOS._replace(count=95_000), inputs.TINY._replace(count=1_000_000)):
        warm(source := inputs.made(spec))
        found = our_build(source, emptied(out))
        print(f"{spec.count:,} {spec.ending}: {found}, {spec.count / found.seconds:,.0f} a second")
        command, page = Path(sys.executable).with_name("image-multilabel"), out / "report.html"
        found = measure(command, "report", "bench", "--data-dir", out, "--out", page)
        print(f"  report: {found}, a page of {page.stat().st_size / 1e6:.2f} MB", flush=True)
    emptied(out)
