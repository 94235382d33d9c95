"""Everything about a source that can be known without decoding an image."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from etils import epath

from image_multilabel import progress, storage
from image_multilabel.problems import SourceError
from image_multilabel.settings import Source
from image_multilabel.source import plan_checks, planning
from image_multilabel.source.plan import Plan
from image_multilabel.source.splits import fractions, split_lock
from image_multilabel.source.splits.split_lock import Lock
from image_multilabel.versions import checksums
from image_multilabel.versions.checksums import Checksum
from image_multilabel.writing import downloads, tasks
from image_multilabel.writing.downloads import Download
from image_multilabel.writing.workers import Runner

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Survey:
    source: Source
    plan: Plan
    downloads: list[Download]
    digests: dict[str, bytes] = field(default_factory=dict)
    """By filename, once `hashed`. Empty for a file that cannot be read."""
    new_lock: Lock | None = None
    """What splits.lock should hold, if it does not yet."""


def survey(
    source: Source,
    scratch: epath.Path,
    runner: Runner,
    *,
    download_dir: epath.Path,
    download_anew: bool = False,
    check_checksums: bool = True,
    ignored: Collection[storage.PathLike] = (),
) -> Survey:
    settings = source.settings
    checksum_file = checksums.path_for(source)
    registered = checksums.read(checksum_file) if check_checksums else None
    fetched = downloads.fetch(settings, download_dir, registered or {}, anew=download_anew)
    files = {download.name: download.path for download in fetched}
    found = Survey(source, planning.plan(source, scratch, files, ignored), fetched)

    if settings.splits.fractions and found.plan.examples:
        found = hashed(found, runner)
        lock = split_lock.read(source.folder)
        plan, new_lock = fractions.divide(found.plan, found.digests, settings.splits, lock)
        found = replace(found, plan=plan, new_lock=None if new_lock == lock else new_lock)
    if empty := plan_checks.empty_splits(found.plan):
        raise SourceError([*found.plan.problems, *empty])
    if registered is not None:
        found = hashed(found, runner)
        if problems := checksums.mismatches(registered, checksums_of(found), checksum_file.name):
            raise SourceError([*problems, *found.plan.problems])
    return found


def hashed(found: Survey, runner: Runner) -> Survey:
    if found.digests:
        return found
    examples = found.plan.examples
    batches = ([e.path for e in batch] for batch in in_batches(examples, runner))
    digests: list[bytes] = []
    with progress.task("Hashing", len(examples)) as bar:
        for result in runner.map(tasks.digest_batch, batches):
            digests += result
            bar.update(len(result))
    return replace(found, digests={e.filename: d for e, d in zip(examples, digests, strict=True)})


def checksums_of(found: Survey) -> dict[str, Checksum]:
    """Of the downloads, label files and images of a hashed survey."""
    files = found.plan.label_files | {download.url: download.path for download in found.downloads}
    return {name: checksums.of_file(path) for name, path in files.items()} | {
        example.filename: Checksum(storage.size(example.path), digest.hex())
        for example in found.plan.examples
        if (digest := found.digests[example.filename])
    }


def in_batches(items: Sequence[_Item], runner: Runner) -> Iterator[Sequence[_Item]]:
    start = 0
    while start < len(items):
        size = runner.batch_size(len(items), len(items) - start)
        yield items[start : start + size]
        start += size
