"""A build from start to end."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from etils import epath

from image_multilabel import console, storage
from image_multilabel.building import (
    describe,
    generation,
    held_out,
    image_cache,
    records,
    resume,
    verdict,
    version_checks,
    write_dataset,
)
from image_multilabel.building.generation import Generated
from image_multilabel.building.planning import placing, plan_build
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.request import BuildRequest
from image_multilabel.building.resume import PieceFolder
from image_multilabel.building.subclass import hooks
from image_multilabel.building.workers.runners import Runner, Workers
from image_multilabel.format import manifest, metadata
from image_multilabel.images.normalize import codec_versions
from image_multilabel.problems import Problem, SourceError, count
from image_multilabel.problems import describe as describe_problems
from image_multilabel.tfds_compat import sharding
from image_multilabel.versions import checksums, fingerprint, location, staging, stored, summary
from image_multilabel.versions.fingerprint import Snapshot
from image_multilabel.versions.location import Location
from image_multilabel.versions.stored import Stored
from image_multilabel.views import text

_MANY_IMAGES = 1000


def run(builder: Any, request: BuildRequest) -> None:
    """Builds the version, or confirms the one that is there. Raises SourceError."""
    target = request.location
    with (
        console.showing_progress(),
        _disk_errors(request),
        _workspace(request) as scratch,
        _runner(request, scratch) as runner,
        ExitStack() as held,
    ):
        planned = plan_build.for_request(request, scratch, runner, held)
        print(text.findings(planned.plan.overview(), brief=True), flush=True)
        console.warn_all(planned.placement.warnings if planned.placement else [])
        if request.cap == 0:
            return
        version_checks.refuse_source_in_target(planned, target.path)
        build = _Build(builder, request, hooks.of(builder), scratch, runner)
        if stored.is_ours(target.path) and not request.overwrites:
            Stored(target).check_description()
        built = version_checks.version_to_honour(request)
        if built and not planned.will_fail:
            planned, outcome = build.confirm(planned, built)
        else:
            planned, outcome = build.write(planned)
        if default := next(iter(request.source.settings.configs), None):
            location.set_default_config(target.data_dir / target.name, default)
        if request.cap is None:
            _write_to_source(planned, request, runner)
    print(outcome)


@dataclass(frozen=True)
class _Build:
    """The two ways in which a build may go. Each returns the digests it learnt, and its summary."""

    builder: Any
    request: BuildRequest
    hooks: hooks.Hooks
    scratch: epath.Path
    runner: Runner

    def write(self, planned: PlannedBuild) -> tuple[PlannedBuild, str]:
        target, settings, cap = self.request.location, planned.source.settings, self.request.cap
        if planned.will_fail and len(planned.plan.examples) > _MANY_IMAGES:
            problems = describe_problems(planned.plan.problems)
            console.tell(f"{problems}\nThe build will fail. Checking the images too; Ctrl-C stops.")
        if not self.hooks.edits_examples:
            sizes = planned.plan.overview().splits if self.request.options.num_shards else {}
            write_dataset.refuse_too_many_shards(sizes, self.request.options.num_shards)
        with self._pieces(planned) as pieces:
            earlier = target.relatives() if cap is None else []
            generated = self._generate(planned, pieces, earlier, cap)
            judged = verdict.judge(generated.records, settings)
            if judged.errors:
                raise SourceError(judged.errors)
            console.warn_all(judged.warnings)
            if cap is None and (
                unlike := plan_build.unlike_registered(planned, generated.snapshot)
            ):
                raise SourceError(unlike)
            self._compare_with_relatives(planned, generated)

            aside = Stored(target, self.scratch / "dataset")
            info = self.builder._declare(generated.job, self.request.file_format)
            writer, options = self.builder._example_writer(), self.request.options
            shards = write_dataset.start_shards(
                generated.records, info, writer, options, aside.path, self.runner
            )
            described = describe.metadata_of(generated, judged.warnings, self.runner)
            write_dataset.finish(generated.records, shards, info, described, judged.skipped, aside)
            staging.swap_in(aside.path, target.path)
        outcome = text.built(summary.summarize(Stored(target)), os.fspath(target.data_dir))
        return replace(planned, digests=generated.source_digests), outcome

    def confirm(self, planned: PlannedBuild, built: Stored) -> tuple[PlannedBuild, str]:
        version_checks.refuse_other_hooks(self.hooks.digest, built)
        planned = plan_build.hashed(planned, self.runner)
        if self.hooks.digest:  # Only running them tells what they give.
            pieces = PieceFolder(self.scratch / "pieces", self._recipe_id(planned))
            request = self.request
            if not request.download_dir.exists():  # TFDS would make it, and may not be allowed to.
                request = replace(request, download_dir=self.scratch / "downloads")
            checking = replace(self, request=request)
            generated = checking._generate(planned, pieces, [built.location], None)
            unreadable, snapshot = generated.records.unreadable, generated.snapshot
        else:
            unreadable, snapshot = self._without_hooks(planned, built)
        if unreadable and planned.source.settings.on_error == "fail":
            raise SourceError(unreadable)
        version_checks.refuse_change(snapshot, built)
        if unlike := plan_build.unlike_registered(planned, snapshot):
            raise SourceError(unlike)
        built.verify()
        version_checks.refuse_other_format(built, self.request.file_format)
        state = "is already built from this data"
        if self.request.updates_metadata:
            self._update_metadata(planned, built)
            state = "has its new description"
        load_line = text.load_line(summary.summarize(built), os.fspath(built.location.data_dir))
        return planned, f"{built.full_name} {state}.\n{load_line}"

    def _without_hooks(
        self, planned: PlannedBuild, built: Stored
    ) -> tuple[list[Problem], Snapshot]:
        """The unreadable images, and the snapshot. No image that is stored is decoded for them."""
        plan, settings, unreadable = planned.plan, planned.source.settings, []
        if settings.on_error == "skip" or not all(planned.digests.values()):
            known = {bytes.fromhex(sha256) for (sha256,) in manifest.rows(built.manifest, "sha256")}
            new = [e for e in plan.examples if planned.digests[e.filename] not in known]
            of_new = replace(planned, plan=replace(plan, examples=new))
            unreadable = records.check_only(of_new, self.runner).unreadable
            gone = {problem.image for problem in unreadable}
            plan = replace(plan, examples=[e for e in plan.examples if e.filename not in gone])
        return unreadable, fingerprint.of_plan(
            plan, planned.digests, self._record_settings(planned)
        )

    def _update_metadata(self, planned: PlannedBuild, built: Stored) -> None:
        settings, folder = planned.source.settings, self.scratch / "dataset"
        info = sharding.with_credits(self.builder, built.path, generation.credits(settings, None))
        described = replace(built.metadata, settings=describe.public_settings(settings))
        write_dataset.with_new_metadata(built, info, described, folder)
        staging.swap_in(folder, built.path, kept=built.shard_names)

    def _generate(
        self, planned: PlannedBuild, pieces: PieceFolder, earlier: list[Location], cap: int | None
    ) -> Generated:
        cache, warnings = image_cache.gather(
            self._record_settings(planned), pieces.inherited, earlier
        )
        console.warn_all(warnings)
        generated = generation.generate(
            self.builder,
            plan_build.hashed(planned, self.runner) if cache else planned,
            self.hooks,
            self.runner,
            self.scratch,
            new_piece=pieces.new_piece,
            download_manager=self.builder._download_manager(
                self.request.download_dir, self.request.options
            ),
            cache=cache,
            cap=cap,
        )
        pieces.drop_inherited()
        for origin, images in generated.reused.items():
            if origin == image_cache.STOPPED_BUILD:
                console.tell(f"Resumed {count(images, 'image')} from {origin}, in {pieces.path}")
            else:
                console.tell(f"Took {count(images, 'image')} from {origin} without decoding.")
        for origin, images in generated.damaged.items():
            console.warn(f"{count(images, 'image')} from {origin} had to be redone, being damaged.")
        return generated

    def _compare_with_relatives(self, planned: PlannedBuild, generated: Generated) -> None:
        target, made = self.request.location, generated.records
        if self.request.cap is not None:
            return
        unlike = version_checks.unlike_other_configs(
            generated.snapshot, target, hooked=bool(self.hooks.digest)
        )
        if unlike and not self.request.overwrites:
            raise SourceError(unlike[:1])
        moves = held_out.changes(planned, made.plan, made.digests, target)
        console.warn_all([*unlike, *moves, *version_checks.moved_classes(made.plan, target)])

    @contextmanager
    def _pieces(self, planned: PlannedBuild) -> Iterator[PieceFolder]:
        """They are kept if the block fails. A trial build leaves those of a full one alone."""
        recipe_id = self._recipe_id(planned)
        if self.request.cap is not None:
            yield PieceFolder(self.scratch / "pieces", recipe_id)
            return
        pieces = resume.take_over(self.request.location.path, recipe_id)
        try:
            yield pieces
        except BaseException:
            self.runner.stop()
            if pieces.keep_finished():
                console.tell(f"The finished images are kept for the next build, in {pieces.path}")
            raise
        pieces.remove()

    def _record_settings(self, planned: PlannedBuild) -> dict[str, Any]:
        """Without the features that a subclass adds."""
        images = planned.source.settings.images.effective()
        return metadata.record_settings(images, planned.schema, self.hooks.digest, {})

    def _recipe_id(self, planned: PlannedBuild) -> str:
        return image_cache.recipe_id(self._record_settings(planned), codec_versions())


@contextmanager
def _workspace(request: BuildRequest) -> Iterator[epath.Path]:
    """A scratch folder beside the version, or a temporary one to confirm a read-only version."""
    with ExitStack() as held:
        try:
            scratch = held.enter_context(staging.workspace(request.location.path))
        except OSError:
            if request.updates_metadata or not version_checks.version_to_honour(request):
                raise
            scratch = epath.Path(held.enter_context(tempfile.TemporaryDirectory()))
        yield scratch


@contextmanager
def _runner(request: BuildRequest, scratch: epath.Path) -> Iterator[Runner]:
    if request.on_beam:
        from image_multilabel.building.workers.beam_runner import (
            BeamRunner,
        )  # Beam is slow to import.

        yield BeamRunner(request.options.beam_runner, request.options.beam_options, scratch)
        return
    with Workers(request.workers) as workers:
        workers.start()
        yield workers


def _write_to_source(planned: PlannedBuild, request: BuildRequest, runner: Runner) -> None:
    """Writes splits.lock and the checksums, the only files that a build puts in the source."""
    if planned.placement and planned.placement.changes_lock:
        console.warn_all(placing.record(planned.source, planned.placement))
    if request.options.register_checksums:
        path = checksums.path_for(planned.source)
        files = plan_build.checksums_of(plan_build.hashed(planned, runner))
        outcome = checksums.of_outcome(fingerprint.of_stored(Stored(request.location)))
        checksums.write(path, checksums.Registered(files, outcome))
        print(f"Registered the checksums in {path}")


@contextmanager
def _disk_errors(request: BuildRequest) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise storage.explain(error, "build", request.location.data_dir) from error
