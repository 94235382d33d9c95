"""Sets up what a builder's TFDS methods need, and runs them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from etils import epath

from image_multilabel import progress, storage
from image_multilabel.building import collect_examples, shaped_records
from image_multilabel.building.edited_records import EditedRecords
from image_multilabel.building.image_cache import ImageCache
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.process_images import ImageStage
from image_multilabel.building.records import Records
from image_multilabel.building.source_examples import ExampleReader, SplitExamples
from image_multilabel.building.subclass import hooks
from image_multilabel.building.subclass.hooks import Hooks
from image_multilabel.building.workers.image_tasks import Recipe
from image_multilabel.building.workers.runners import Runner
from image_multilabel.format import metadata
from image_multilabel.format.record import Schema
from image_multilabel.problems import SourceError
from image_multilabel.settings import Settings
from image_multilabel.tfds_compat import features
from image_multilabel.versions import fingerprint
from image_multilabel.versions.fingerprint import Snapshot


class Job(NamedTuple):
    """What a builder's TFDS methods work from while it builds."""

    settings: Settings
    class_names: tuple[str, ...]
    schema: Schema
    splits: Mapping[str, Iterable[Any]]
    cap: int | None


def credits(settings: Settings, cap: int | None) -> dict[str, Any]:
    """The arguments of DatasetInfo that come from dataset.toml."""
    trial = "" if cap is None else f"A trial build, capped by --max_examples_per_split {cap}.\n\n"
    return {
        "description": trial + settings.description,
        # For an empty one, TFDS makes up the address of a page in its own catalogue.
        "homepage": settings.homepage or " ",
        "citation": settings.citation,
        "license": settings.license or None,
    }


class Generated(NamedTuple):
    records: Records
    job: Job
    """With the image's shape as it turned out."""
    record_settings: dict[str, Any]
    source_digests: dict[str, bytes]
    reused: Counter[str]
    damaged: Counter[str]
    """The images that were taken from each origin in the cache, and those that were damaged."""

    @property
    def snapshot(self) -> Snapshot:
        return fingerprint.of_plan(self.records.plan, self.records.digests, self.record_settings)


def generate(
    builder: Any,
    planned: PlannedBuild,
    own_hooks: Hooks,
    runner: Runner,
    scratch: epath.Path,
    *,
    new_piece: Callable[[], str],
    download_manager: Any = None,
    cache: ImageCache | None = None,
    cap: int | None = None,
) -> Generated:
    """Calls `_info`, `_split_generators` and `_generate_examples`, and keeps what they give."""
    plan, settings, transform = planned.plan, planned.source.settings, own_hooks.transform
    recipe = Recipe(
        settings.images, planned.schema, transform, plan.class_names if transform else ()
    )
    # Files are read fastest in order of name. But a trial is a sample, a subclass should meet one
    # order always, and pieces in an object store must be read front to back.
    shuffled = cap is not None or own_hooks.edits_examples or storage.is_remote(scratch)
    most = None if own_hooks.edits_examples else cap  # One that drops examples needs more images.
    rows = collect_examples.rows_by_split(plan, shuffled=shuffled)
    rows = {split: own[:most] for split, own in rows.items()}
    with progress.task("Images", sum(map(len, rows.values()))) as bar:
        stage = ImageStage(planned, recipe, runner, bar, new_piece, cache)
        reader, editable = ExampleReader(stage), own_hooks.edits_examples
        splits = {name: SplitExamples(own, reader, editable=editable) for name, own in rows.items()}
        job = Job(settings, plan.class_names, recipe.schema, splits, cap)
        info = _call_hook("_features", builder._declare, job)
        schema, added = features.divide(info, job.schema, plan.class_names)
        download_manager = download_manager or builder._download_manager(scratch, None)
        generators = _call_hook("_split_generators", builder._split_generators, download_manager)
        own_hooks.refuse_late_attributes(builder)
        edited = EditedRecords(planned, stage, runner, schema, added, scratch)
        with closing(reader), closing(edited):
            records = collect_examples.collect(generators, plan, stage, edited, cap)
    own_hooks.refuse_late_attributes(builder)  # The body of a generator has run only now.

    if records.plan.examples and not records.size and settings.images.is_array:
        records = shaped_records.of(records, settings.images.channels, runner, scratch)
    height, width = records.size or (None, None)
    job = job._replace(
        schema=replace(job.schema, image_shape=(height, width, settings.images.channels))
    )
    record_settings = metadata.record_settings(
        settings.images.effective(), schema, own_hooks.digest, added.descriptions
    )
    return Generated(records, job, record_settings, stage.digests, stage.reused, stage.damaged)


def _call_hook(name: str, hook: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return hook(argument)
    except (SourceError, MemoryError):
        raise
    except Exception as error:
        raise SourceError([hooks.failure(name, error)]) from error
