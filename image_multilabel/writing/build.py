"""A build from start to end."""

import importlib
import os
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from etils import epath

from image_multilabel import console
from image_multilabel.problems import SourceError, count, describe
from image_multilabel.source.plan import Plan, PlannedImage
from image_multilabel.source.splits import split_lock
from image_multilabel.versions import checksums, integrity, staging, statistics, stored
from image_multilabel.versions.stored import Stored
from image_multilabel.views import text
from image_multilabel.writing import examination, guard, sealing, survey, tfds_hooks
from image_multilabel.writing.examination import Examination, Verdict
from image_multilabel.writing.request import Request
from image_multilabel.writing.reuse import Donor
from image_multilabel.writing.survey import Survey
from image_multilabel.writing.workers import FEW_IMAGES, Runner, Workers

_MANY_IMAGES = 1000


def run(request: Request, builder: tfds_hooks.HookedBuilder) -> None:
    with _disk_errors(request), staging.workspace(request.target) as scratch:
        with Workers(request.workers) as workers:
            runner = _beam(request, scratch) if request.on_beam else workers
            found = _survey(request, scratch, runner)
            if request.cap == 0:
                return
            guard.refuse_source_in_target(found, request.target)
            built = _version_to_honour(request)
            if built:
                _refuse_bad_rows(found, runner)
                found = survey.hashed(found, runner)
                guard.refuse_change(found, built, runner)
                if not tfds_hooks.updates_metadata(request.config):
                    _confirm(built, request)
                    _remember(found, request)
                    return
                request = replace(request, file_format=request.file_format or built.file_format)
            examined, verdict = _examine(found, request, scratch, runner)
        cluster = runner if request.on_beam else None
        finished = sealing.write(builder, request, examined, verdict, scratch, cluster)
        staging.swap_in(finished, request.target)
        if request.cap is None:
            _remember(replace(found, digests=examined.digests), request)
    print(text.built(statistics.summarize(Stored(request.target)), os.fspath(request.data_dir)))


def _beam(request: Request, scratch: epath.Path) -> Runner:
    from image_multilabel.writing.beam import Beam  # Importing Beam takes seconds.

    return Beam(request.config.beam_runner, request.config.beam_options, scratch)


def _survey(request: Request, scratch: epath.Path, runner: Runner) -> Survey:
    config = request.config
    found = survey.survey(
        request.source,
        scratch,
        runner,
        download_dir=request.download_dir,
        download_anew=config.register_checksums or config.download_mode.overwrite_dataset,
        check_checksums=not config.register_checksums,
        ignored=[request.data_dir, request.download_dir, request.target.parent, scratch],
    )
    checksum_file = checksums.path_for(request.source)
    if (
        config.force_checksums_validation
        and not config.register_checksums
        and not checksum_file.exists()
    ):
        cause = "there are no checksums to validate against"
        raise SourceError.of(
            "checksum mismatch", checksum_file, cause, "Pass --register_checksums."
        )
    print(text.findings(found.plan.overview(), brief=True), flush=True)
    return found


def _version_to_honour(request: Request) -> Stored | None:
    """The version that is there, unless it is a trial build or the user asked to replace it."""
    target = request.target
    overwrite = request.config.download_mode.overwrite_dataset
    if stored.is_built(target):
        return None if overwrite or (built := Stored(target)).cap is not None else built
    names = {path.name for path in target.iterdir()} if target.is_dir() else set()
    was_dataset = not names.isdisjoint({stored.INFO, stored.FEATURES, integrity.FILE_NAME})
    if names and not (was_dataset and overwrite):
        cause = "this folder holds files, but no dataset that can be loaded"
        remedy = "Move it away, or pass --overwrite." if was_dataset else "Move it away."
        raise SourceError.of("damaged dataset", target, cause, remedy)
    return None


def _confirm(built: Stored, request: Request) -> None:
    built.verify()
    if request.file_format not in (None, built.file_format):
        cause = f"it is already built as {built.file_format}, not {request.file_format}"
        raise SourceError.of(
            "version taken", built.full_name, cause, "Use another data_dir, or --overwrite."
        )
    print(f"{built.full_name} is already built from this data.")
    print(text.load_line(statistics.summarize(built), os.fspath(request.data_dir)))


def _refuse_bad_rows(found: Survey, runner: Runner) -> None:
    """Tells of them at once, then checks the images, so that one error has every problem."""
    problems, examples = found.plan.problems, found.plan.examples
    if not problems or found.source.settings.on_error == "skip":
        return
    if len(examples) > _MANY_IMAGES:
        console.tell(
            f"{describe(problems)}\nThe build will fail. Checking the images too; Ctrl-C stops."
        )
    raise SourceError([*problems, *examination.examine(found, examples, runner).unreadable])


def _examine(
    found: Survey, request: Request, scratch: epath.Path, runner: Runner
) -> tuple[Examination, Verdict]:
    _refuse_bad_rows(found, runner)
    settings, home = found.source.settings, request.target.parent
    guard.warn_of_moves(home, found)
    examples = list(_in_stored_order(found.plan, request.cap))
    _refuse_too_many_shards(examples, request.config.num_shards)
    if donor := Donor.find(home, settings) if request.cap is None else None:
        found = survey.hashed(found, runner)
    spools = scratch / "records"
    spools.mkdir()
    with _importing_ahead(request, len(examples)):
        examined = examination.examine(found, examples, runner, spools, donor)
    verdict = examination.judge(found, examined)
    if verdict.errors:
        raise SourceError(verdict.errors)
    _refuse_too_many_shards(examined.examples, request.config.num_shards)
    console.warn_all(verdict.warnings)
    return examined, verdict


def _in_stored_order(plan: Plan, cap: int | None) -> Iterator[PlannedImage]:
    """The order that TFDS's shuffler would give, which it takes from the keys alone."""
    by_split = defaultdict(list)
    for example in plan.examples:
        by_split[example.split].append(example)
    for split in plan.splits:
        rank = tfds_hooks.shuffle_rank(split)
        yield from sorted(by_split[split], key=lambda example: rank(example.filename))[:cap]


def _refuse_too_many_shards(examples: Iterable[PlannedImage], shards: int | None) -> None:
    for split, size in Counter(example.split for example in examples).items() if shards else ():
        if shards and size < shards:
            cause = f"it has {count(size, 'image')}, too few for {shards} shards"
            raise SourceError.of(
                "bad setting", split, cause, "Lower --num_shards, or leave it out."
            )


@contextmanager
def _importing_ahead(request: Request, images: int) -> Iterator[None]:
    """Lets the slow imports that writing will need pass while the workers work."""
    wanted = ["pandas"]  # PyArrow imports it to make the manifest.
    if request.file_format in (None, "tfrecord") and not request.on_beam:
        wanted.append("tensorflow")  # TFDS writes TFRecords through it.
    missing = [name for name in wanted if name not in sys.modules]
    if not missing or images <= FEW_IMAGES:
        yield
        return
    # They hold the interpreter for seconds at a time, so the workers get their batches first.
    importing = threading.Timer(0.3, lambda: list(map(importlib.import_module, missing)))
    importing.start()
    try:
        yield
    finally:
        importing.join()


def _remember(found: Survey, request: Request) -> None:
    """Writes splits.lock and the checksums, the only files that a build puts in the source."""
    if found.new_lock is not None:
        try:
            split_lock.write(found.source.folder, found.new_lock)
        except OSError as error:
            console.warn(
                f"{split_lock.FILE_NAME} cannot be written ({error.strerror}), so later changes "
                "may move images between splits. Keep dataset.toml where you can write."
            )
    if request.config.register_checksums:
        path = checksums.path_for(found.source)
        checksums.write(path, survey.checksums_of(found))
        print(f"Registered the checksums in {path}")


@contextmanager
def _disk_errors(request: Request) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        in_source = str(error.filename).startswith(os.fspath(request.source.folder))
        raise SourceError.of(
            "failed build",
            error.filename if in_source else request.data_dir,
            f"it cannot be written: {error.strerror or error}",
            "Check the free space and your permissions there, or choose another folder.",
        ) from error
