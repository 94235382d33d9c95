"""Writes a version that is not built yet, or is to be replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from image_multilabel import console
from image_multilabel.building import (
    describe,
    held_out,
    resume,
    verdict,
    version_checks,
    write_dataset,
)
from image_multilabel.building.generation import Generated
from image_multilabel.building.planning import plan_build
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.resume import PieceFolder
from image_multilabel.problems import SourceError
from image_multilabel.problems import describe as describe_problems
from image_multilabel.versions import staging, summary
from image_multilabel.versions.stored import Stored
from image_multilabel.views import text
from image_multilabel.workflows.build_context import BuildContext

_MANY_IMAGES = 1000


def run(build: BuildContext, planned: PlannedBuild) -> tuple[PlannedBuild, str]:
    """Returns the plan with the digests of its images, and the summary to print."""
    target, settings, cap = build.request.location, planned.source.settings, build.request.cap
    if planned.will_fail and len(planned.plan.examples) > _MANY_IMAGES:
        problems = describe_problems(planned.plan.problems)
        console.tell(f"{problems}\nThe build will fail. Checking the images too; Ctrl-C stops.")
    if (shard_count := build.request.options.num_shards) and not build.hooks.edits_examples:
        write_dataset.refuse_too_many_shards(planned.plan.overview().splits, shard_count)
    with _pieces(build, planned) as pieces:
        earlier = target.relatives() if cap is None else []
        generated = build.generate(planned, pieces, earlier, cap)
        judged = verdict.judge(generated.records, settings)
        if judged.errors:
            raise SourceError(judged.errors)
        console.warn_all(judged.warnings)
        if cap is None:
            if unlike := plan_build.unlike_registered(planned, generated.snapshot):
                raise SourceError(unlike)
            _compare_with_relatives(build, planned, generated)

        aside = Stored(target, build.scratch / "dataset")
        info = build.builder._declare(generated.job, build.request.file_format)
        writer, options = build.builder._example_writer(), build.request.options
        shards = write_dataset.start_shards(
            generated.records, info, writer, options, aside.path, build.runner
        )
        described = describe.metadata_of(generated, judged.warnings, build.runner)
        write_dataset.finish(generated.records, shards, info, described, judged.skipped, aside)
        staging.swap_in(aside.path, target.path)
    outcome = text.built(summary.summarize(Stored(target)), os.fspath(target.data_dir))
    return replace(planned, digests=generated.source_digests), outcome


def _compare_with_relatives(
    build: BuildContext, planned: PlannedBuild, generated: Generated
) -> None:
    target, made = build.request.location, generated.records
    unlike = version_checks.unlike_other_configs(
        generated.snapshot, target, hooked=bool(build.hooks.digest)
    )
    if unlike and not build.request.overwrites:
        raise SourceError(unlike[:1])
    moves = held_out.changes(planned, made.plan, made.digests, target)
    console.warn_all([*unlike, *moves, *version_checks.moved_classes(made.plan, target)])


@contextmanager
def _pieces(build: BuildContext, planned: PlannedBuild) -> Iterator[PieceFolder]:
    """The pieces are kept if the block fails. A trial leaves those of a full build alone."""
    recipe_id = build.recipe_id(planned)
    if build.request.cap is not None:
        yield PieceFolder(build.scratch / "pieces", recipe_id)
        return
    pieces = resume.take_over(build.request.location.path, recipe_id)
    try:
        yield pieces
    except BaseException:
        build.runner.stop()
        if pieces.keep_finished():
            console.tell(f"The finished images are kept for the next build, in {pieces.path}")
        raise
    pieces.remove()
