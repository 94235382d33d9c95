"""What TFDS is told about a dataset: its features, metadata and credits."""

import ntpath
from collections import Counter
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from image_multilabel.images.normalize import codec_versions
from image_multilabel.problems import Problem
from image_multilabel.settings import Settings
from image_multilabel.source import plan_checks
from image_multilabel.source.plan import Plan
from image_multilabel.versions import fingerprint
from image_multilabel.versions.stored import FORMAT_VERSION
from image_multilabel.writing.downloads import public_url
from image_multilabel.writing.examination import Examination, Verdict
from image_multilabel.writing.record import Recipe

_WARNINGS_OF_EACH_KIND = 100


def describe(
    settings: Settings, verdict: Verdict, examination: Examination, cap: int | None
) -> dict[str, Any]:
    """The arguments of `tfds.core.DatasetInfo`."""
    plan = verdict.plan
    shape = (*(examination.size or (None, None)), settings.images.channels)
    contents = fingerprint.of_plan(plan, examination.digests, settings)
    metadata = tfds.core.MetadataDict(
        format_version=FORMAT_VERSION,
        class_names=list(plan.class_names),
        positives=plan_checks.positives(plan, settings.splits.unlabelled),
        image_shape=list(shape),
        settings=_without_private_paths(settings),
        record_settings=contents.record_settings,
        fingerprint=fingerprint.digest(contents),
        max_examples_per_split=cap,
        codecs=codec_versions(),
        warnings=_first_of_each_kind(verdict.warnings),
    )
    mark = "" if cap is None else f"A trial build, capped by --max_examples_per_split {cap}.\n\n"
    if settings.labels.single:
        supervised_keys: tuple[str, ...] = ("image", "label")
    else:
        supervised_keys = (
            ("image", "labels", "label_mask") if plan.has_mask else ("image", "labels")
        )
    return {
        "features": _features(settings, plan, shape),
        "supervised_keys": supervised_keys,
        "metadata": metadata,
        "description": mark + settings.description,
        "homepage": settings.homepage,
        "citation": settings.citation,
        "license": settings.license or None,
    }


def _features(settings: Settings, plan: Plan, shape: tuple[int | None, ...]) -> Any:
    """Stock features only, so that TFDS alone can load them."""
    kinds = tfds.features

    def vector() -> Any:
        encoding = "zlib" if Recipe.of(settings, plan).compresses_labels else "none"
        return kinds.Tensor(shape=(len(plan.class_names),), dtype=np.float32, encoding=encoding)

    raw = settings.images.format == "raw"
    features = {
        "image": kinds.Tensor(shape=shape, dtype=np.uint8, encoding="bytes")
        if raw
        else kinds.Image(shape=shape),
        "labels": vector(),
        "filename": kinds.Text(),
        "height": np.int32,
        "width": np.int32,
    }
    if settings.labels.single:
        features["label"] = kinds.ClassLabel(names=plan.class_names)
    if plan.has_mask:
        features["label_mask"] = vector()
    for name, kind in plan.field_types.items():
        features[name] = kinds.Text() if kind is str else np.int64 if kind is int else np.float32
    return kinds.FeaturesDict(features)


def _without_private_paths(settings: Settings) -> dict[str, Any]:
    def shown(path: str) -> str:
        private = ntpath.isabs(path) or path.startswith(("/", "~")) or "://" in path
        return ntpath.basename(path.rstrip("/\\")) if private else path

    values = settings.model_dump(mode="json")
    values["downloads"] = [public_url(url) for url in settings.downloads]
    values["checksums"] = shown(settings.checksums)
    values["images"]["paths"] = [shown(path) for path in settings.images.paths]
    labels = values["labels"]
    labels["files"] = [shown(path) for path in settings.labels.files]
    if isinstance(settings.labels.rename, str):
        labels["rename"] = shown(settings.labels.rename)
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
