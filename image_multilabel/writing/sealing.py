"""Has TFDS write the dataset aside, and adds the manifest, the card and the hashes."""

import functools
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from etils import epath

from image_multilabel import progress, storage
from image_multilabel.format import manifest
from image_multilabel.versions import integrity, statistics, stored
from image_multilabel.views import card
from image_multilabel.writing import description, sharding
from image_multilabel.writing.examination import Examination, Verdict
from image_multilabel.writing.request import Request
from image_multilabel.writing.tfds_hooks import HookedBuilder, Prepared
from image_multilabel.writing.workers import Runner

_MOST_THREADS = 8


def write(
    builder: HookedBuilder,
    request: Request,
    examined: Examination,
    verdict: Verdict,
    scratch: epath.Path,
    cluster: Runner | None,
) -> epath.Path:
    """Returns the finished folder, inside `scratch`."""
    lengths = examined.facts["length"]
    splits, start = {}, 0
    for split, examples in Counter(example.split for example in examined.examples).items():
        splits[split] = examples, int(lengths[start : start + examples].sum())
        start += examples
    shard_lengths: dict[str, int] = {}
    shard_sums: dict[str, str] = {}

    def write_shards(lengths_by_path: dict[str, int], file_format: str) -> None:
        shards = sharding.deal(examined.spools, lengths, lengths_by_path)
        # A cluster may have to write a shard a second time, and needs its spools for that.
        write_one = functools.partial(sharding.write, file_format, delete_spools=cluster is None)
        threads = ThreadPoolExecutor(min(_MOST_THREADS, request.workers or os.cpu_count() or 1))
        with threads, progress.task("Writing", len(shards), " shards") as bar:
            digests = (cluster or threads).map(write_one, shards)
            for (path, length), digest in zip(lengths_by_path.items(), digests, strict=True):
                name = os.path.basename(path)
                shard_lengths[name], shard_sums[name] = length, digest
                bar.update()

    info = description.describe(request.source.settings, verdict, examined, request.cap)
    folder = builder._write_aside(scratch, Prepared(info, splits, write_shards), request)
    for unfinished in list(folder.glob(storage.ASIDE)):  # Of a cluster's worker that was killed.
        unfinished.unlink()
    table = manifest.make(
        examined.examples, examined.digests, examined.facts, shard_lengths, verdict.plan.field_types
    )
    manifest.write(folder, table)
    stored.write_skipped(folder, verdict.skipped)
    integrity.write(folder, shard_sums)  # The card is drawn from files that must have a hash.
    summary = statistics.summarize(stored.Stored(folder))
    (folder / stored.CARD).write_bytes(card.render(summary).encode())
    integrity.write(folder, shard_sums)
    return folder
