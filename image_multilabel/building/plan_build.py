"""The first stage: all that can be known of a source without decoding an image."""

from dataclasses import dataclass, field, replace

from etils import epath

from image_multilabel import progress, storage
from image_multilabel.building import downloads, image_tasks, runners
from image_multilabel.building.downloads import Download
from image_multilabel.building.request import BuildRequest
from image_multilabel.building.runners import Runner
from image_multilabel.format.record import Schema
from image_multilabel.problems import SourceError
from image_multilabel.settings import Source
from image_multilabel.source import plan_checks, planning
from image_multilabel.source.plan import Plan
from image_multilabel.source.splits import fractions, split_lock
from image_multilabel.source.splits.split_lock import Lock
from image_multilabel.versions import checksums
from image_multilabel.versions.checksums import Checksum


@dataclass(frozen=True)
class PlannedBuild:
    source: Source
    plan: Plan
    downloads: list[Download]
    digests: dict[str, bytes] = field(default_factory=dict)
    """The SHA-256 of each image by filename, once `hashed`. Empty for an unreadable file."""
    new_lock: Lock | None = None
    """What splits.lock should hold, if it does not yet."""

    def with_source(self, source: Source) -> "PlannedBuild":
        """The same plan, for another config of the source."""
        return replace(self, source=source)

    @property
    def will_fail(self) -> bool:
        return bool(self.plan.problems) and self.source.settings.on_error == "fail"

    @property
    def schema(self) -> Schema:
        """The image's height and width are left open unless the settings fix them."""
        settings, images = self.source.settings, self.source.settings.images
        height, width = images.size if images.size and images.fit != "inside" else (None, None)
        return Schema(
            image_shape=(height, width, images.channels),
            raw=images.format == "raw",
            class_count=len(self.plan.class_names),
            single=settings.labels.single,
            has_mask=self.plan.has_mask,
            kept_columns=self.plan.field_types,
            threshold=settings.labels.threshold,
        )


def for_request(request: BuildRequest, scratch: epath.Path, runner: Runner) -> PlannedBuild:
    options = request.options
    checksum_file = checksums.path_for(request.source)
    must_validate = options.force_checksums_validation and not options.register_checksums
    if must_validate and not checksum_file.exists():
        cause, remedy = "there are no checksums to validate against", "Pass --register_checksums."
        raise SourceError.of("checksum mismatch", checksum_file, cause, remedy)
    return plan(
        request.source,
        scratch,
        runner,
        download_dir=request.download_dir,
        download_anew=options.register_checksums or request.overwrites,
        check_checksums=not options.register_checksums,
    )


def plan(
    source: Source,
    scratch: epath.Path,
    runner: Runner,
    *,
    download_dir: epath.Path,
    download_anew: bool = False,
    check_checksums: bool = True,
) -> PlannedBuild:
    """Downloads, reads the labels, divides by `fractions`, and checks registered checksums."""
    settings = source.settings
    checksum_file = checksums.path_for(source)
    registered = checksums.read(checksum_file) if check_checksums else None
    fetched = downloads.fetch(settings, download_dir, registered or {}, anew=download_anew)
    files = {download.name: download.path for download in fetched}
    planned = PlannedBuild(source, planning.plan(source, scratch, files), fetched)

    if settings.splits.fractions and planned.plan.examples:
        planned = hashed(planned, runner)
        lock = split_lock.read(source.folder)
        divided, new_lock = fractions.divide(planned.plan, planned.digests, settings.splits, lock)
        planned = replace(planned, plan=divided, new_lock=None if new_lock == lock else new_lock)
    if empty := plan_checks.empty_splits(planned.plan):
        raise SourceError([*planned.plan.problems, *empty])
    if registered is not None:
        planned = hashed(planned, runner)
        if problems := checksums.mismatches(registered, checksums_of(planned), checksum_file.name):
            raise SourceError([*problems, *planned.plan.problems])
    return planned


def hashed(planned: PlannedBuild, runner: Runner) -> PlannedBuild:
    """The same build, with the digest of every image."""
    if not (examples := [e for e in planned.plan.examples if e.filename not in planned.digests]):
        return planned
    batches = ([e.path for e in batch] for batch in runners.in_batches(examples, runner))
    digests: list[bytes] = []
    with progress.task("Hashing", len(examples)) as bar:
        for result in runner.map(image_tasks.hash_batch, batches):
            digests += result
            bar.update(len(result))
    found = {e.filename: digest for e, digest in zip(examples, digests, strict=True)}
    return replace(planned, digests=planned.digests | found)


def checksums_of(planned: PlannedBuild) -> dict[str, Checksum]:
    """Of the downloads, label files and images of a `hashed` build."""
    files = planned.plan.label_files | {one.url: one.path for one in planned.downloads}
    return {name: checksums.of_file(path) for name, path in files.items()} | {
        example.filename: Checksum(storage.size(example.path), digest.hex())
        for example in planned.plan.examples
        if (digest := planned.digests[example.filename])
    }
