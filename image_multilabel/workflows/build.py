"""A build from start to end: it locks the version, plans, and then writes or confirms."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from etils import epath

from image_multilabel import console, storage
from image_multilabel.building import (
    version_checks,
)
from image_multilabel.building.planning import placing, plan_build
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.request import BuildRequest
from image_multilabel.building.subclass import hooks
from image_multilabel.building.workers.runners import Runner, Workers
from image_multilabel.versions import checksums, fingerprint, location, staging, stored
from image_multilabel.versions.stored import Stored
from image_multilabel.views import text
from image_multilabel.workflows import confirm_version, write_version
from image_multilabel.workflows.build_context import BuildContext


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
        build = BuildContext(builder, request, hooks.of(builder), scratch, runner)
        if stored.is_ours(target.path) and not request.overwrites:
            Stored(target).check_description()
        built = version_checks.version_to_confirm(request)
        if built and not planned.will_fail:
            planned, outcome = confirm_version.run(build, planned, built)
        else:
            planned, outcome = write_version.run(build, planned)
        if default := next(iter(request.source.settings.configs), None):
            location.set_default_config(target.data_dir / target.name, default)
        if request.cap is None:
            _write_to_source(planned, request, runner)
    print(outcome)


@contextmanager
def _workspace(request: BuildRequest) -> Iterator[epath.Path]:
    """A scratch folder beside the version, or a temporary one to confirm a read-only version."""
    with ExitStack() as held:
        try:
            scratch = held.enter_context(staging.workspace(request.location.path))
        except OSError:
            if request.updates_metadata or not version_checks.version_to_confirm(request):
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
