"""Makes the metadata of a new version."""

import ntpath
from collections import Counter
from typing import Any

from image_multilabel.building import channel_statistics
from image_multilabel.building.generation import Generated
from image_multilabel.building.planning.downloads import public_url
from image_multilabel.building.workers.runners import Runner
from image_multilabel.format import metadata
from image_multilabel.format.metadata import Metadata
from image_multilabel.images.normalize import codec_versions
from image_multilabel.images.raster import Note
from image_multilabel.problems import Problem
from image_multilabel.settings import Settings
from image_multilabel.source import plan_checks
from image_multilabel.versions import fingerprint

_WARNINGS_OF_EACH_KIND = 100


def metadata_of(generated: Generated, warnings: list[Problem], runner: Runner) -> Metadata:
    records, job = generated.records, generated.job
    plan, images = records.plan, job.settings.images
    mean: list[float] = []
    std: list[float] = []
    # Ordinary pictures are stored without being decoded, and that is not to be slowed down.
    was_deep = (records.index["notes"] & Note.SCALED).any() or records.index["peak"].any()
    if images.is_array or images.bands or was_deep:
        mean, std = channel_statistics.of_train(records, job.schema.features["image"], runner)
    return Metadata(
        format_version=metadata.format_needed(
            generated.record_settings, is_config=bool(job.settings.configs)
        ),
        class_names=list(plan.class_names),
        positives=plan_checks.positives(plan, job.settings.splits.unlabelled),
        image_shape=job.schema.image_shape,
        settings=public_settings(job.settings),
        record_settings=generated.record_settings,
        fingerprint=fingerprint.digest(generated.snapshot),
        max_examples_per_split=job.cap,
        codecs=dict(codec_versions()),
        warnings=_first_of_each_kind(warnings),
        curation=plan.curation,
        channel_mean=mean,
        channel_std=std,
    )


def public_settings(settings: Settings) -> dict[str, Any]:
    """The settings of one config, without passwords or the paths of this machine."""

    def shown(path: str) -> str:
        private = ntpath.isabs(path) or path.startswith(("/", "~")) or "://" in path
        return ntpath.basename(path.rstrip("/\\")) if private else path

    values = settings.model_dump(mode="json", exclude={"configs"})
    values["downloads"] = [public_url(url) for url in settings.downloads]
    values["checksums"] = shown(settings.checksums)
    values["images"]["paths"] = [shown(path) for path in settings.images.paths]
    labels = values["labels"]
    labels["files"] = [shown(path) for path in settings.labels.files]
    if isinstance(settings.labels.rename, str):
        labels["rename"] = shown(settings.labels.rename)
    if settings.labels.corrections:
        labels["corrections"] = shown(settings.labels.corrections)
    if settings.labels.join:
        labels["join"]["file"] = shown(settings.labels.join.file)
    return values


def _first_of_each_kind(warnings: list[Problem]) -> list[str]:
    seen: Counter[str] = Counter()
    lines = []
    for warning in warnings:
        seen[warning.kind] += 1
        if seen[warning.kind] <= _WARNINGS_OF_EACH_KIND:
            lines.append(str(warning))
    over = {
        kind: n - _WARNINGS_OF_EACH_KIND for kind, n in seen.items() if n > _WARNINGS_OF_EACH_KIND
    }
    return lines + [f"{kind}: {n:,} more" for kind, n in over.items()]
