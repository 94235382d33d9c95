"""Time and memory at full size. It needs about 20 GB in BENCH_DIR."""

import argparse

from benchmarks import folders, inputs
from benchmarks.measuring import COMMAND, measure, our_build

COUNTS = {"photos": 95_000, "tiny": 1_000_000}


def build_and_report(spec):
    folders.warm(source := inputs.made(spec))
    with folders.scratch() as out:
        found = our_build(source, out)
        print(f"{spec}: {found}, {spec.count / found.seconds:,.0f} a second", flush=True)
        page = out / "report.html"
        found = measure(COMMAND, "report", "bench", "--data-dir", out, "--out", page)
        print(f"  report: {found}, a page of {page.stat().st_size / 1e6:.2f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=COUNTS, default=list(COUNTS))
    parser.add_argument("--count", type=int, help="this many images in each input, for a trial")
    options = parser.parse_args()
    for name in options.inputs:
        build_and_report(inputs.BY_NAME[name]._replace(count=options.count or COUNTS[name]))
