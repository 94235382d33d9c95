"""Our build against its peers, and a new version that only edits labels.

Usage: python -m benchmarks.building [ROUNDS]
"""

import sys
from collections import defaultdict
from pathlib import Path

from benchmarks import inputs
from benchmarks.measuring import emptied, measure, our_build, warm
from image_multilabel.writing import workers

PEERS = ["plain", "script", "HF", "floor"]
PEERS_SCRIPT = Path(__file__).with_name("peers.py")
OUT = inputs.WORK / "out"


def relabelled(source):
    """A second version of the source, with the first class turned round in every tenth row."""
    header, *rows = [line.split(",") for line in (source / "labels.csv").read_text().splitlines()]
    for row in rows[::10]:
        row[1] = str(1 - int(row[1]))
    folder = emptied(inputs.WORK / "relabelled")
    (folder / "labels.csv").write_text("\n".join(map(",".join, [header, *rows])))
    settings = (source / "dataset.toml").read_text().replace("1.0.0", "2.0.0")
    (folder / "dataset.toml").write_text(f"{settings}images.paths = ['{source / 'images'}']")
    return folder


def compare(spec, rounds):
    source, runs = inputs.made(spec), defaultdict(list)
    arguments = [spec.ending, *filter(None, [spec.stored_size])]
    for _ in range(rounds):
        warm(source)
        runs["ours"].append(our_build(source, emptied(OUT)))
        if spec is inputs.PHOTOS:
            runs["label edits"].append(our_build(relabelled(source), OUT))
        for peer in PEERS:
            warm(source)
            line = [sys.executable, PEERS_SCRIPT, peer, source, emptied(OUT), *arguments]
            runs[peer].append(measure(*line, **(workers.ENVIRONMENT if peer == "floor" else {})))
    medians = {name: sorted(found)[len(found) // 2] for name, found in runs.items()}
    ours = medians["ours"].seconds
    print(f"{spec.count:,} {spec.ending} of {spec.source_size}: {spec.count / ours:,.0f} a second")
    for name, median in medians.items():
        each = ", ".join(f"{run.seconds:.1f}" for run in runs[name])
        print(f"  {name:12} {median}  {median.seconds / ours:.2f}x ours  ({each})", flush=True)


if __name__ == "__main__":
    for spec in (inputs.PHOTOS, inputs.LARGE, inputs.TINY):
        compare(spec, int(sys.argv[1]) if sys.argv[1:] else 1)
    emptied(OUT)
