"""The command `check`: finds every problem that a build would, and stores nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from etils import epath, epy

from image_multilabel.building import records, verdict
from image_multilabel.building.planning import plan_build
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.records import Records
from image_multilabel.building.resume import PieceFolder
from image_multilabel.building.subclass import hooks, subclass_file
from image_multilabel.building.verdict import Verdict
from image_multilabel.building.workers.runners import Workers
from image_multilabel.settings import Source
from image_multilabel.source.plan import Plan
from image_multilabel.versions import fingerprint

with epy.lazy_imports():  # They import TFDS, which only a subclass needs.
    from image_multilabel.building import generation


def plan(source: Source) -> Plan:
    """The plan alone. No image is converted, and no hook is run."""
    with _planned(source, None) as (planned, _, _):
        return planned.plan


def run(source: Source, worker_count: int | None) -> tuple[Plan, Verdict]:
    """What would be stored, and what is wrong with it. The problems of all configs are joined."""
    found: list[tuple[Plan, Verdict]] = []
    with _planned(source, worker_count) as (planned, workers, scratch):
        for one in source.each_config():
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                made = _records(replace(planned, source=one), workers, epath.Path(folder))
            judged = verdict.judge(made, one.settings)
            if not judged.errors:
                snapshot = fingerprint.of_plan(made.plan, made.digests, {})
                judged = judged._replace(errors=plan_build.unlike_registered(planned, snapshot))
            found.append((made.plan, judged))
    kinds = zip(*(judged for _, judged in found), strict=True)
    joined = (list(dict.fromkeys(p for problems in kind for p in problems)) for kind in kinds)
    return found[0][0], Verdict(*joined)


def _records(planned: PlannedBuild, workers: Workers, scratch: epath.Path) -> Records:
    if builder := subclass_file.builder_for(planned.source, scratch):
        pieces = PieceFolder(scratch / "pieces", "check")
        return generation.generate(
            builder, planned, hooks.of(builder), workers, scratch, new_piece=pieces.new_piece
        ).records
    return records.check_only(planned, workers)


@contextmanager
def _planned(
    source: Source, worker_count: int | None
) -> Iterator[tuple[PlannedBuild, Workers, epath.Path]]:
    """Archives and downloads stay on disk until the block ends."""
    with (
        tempfile.TemporaryDirectory(prefix="image_multilabel-") as folder,
        Workers(worker_count) as workers,
    ):
        scratch = epath.Path(folder)
        planned = plan_build.for_check(source, scratch, workers, worker_count)
        yield planned, workers, scratch
