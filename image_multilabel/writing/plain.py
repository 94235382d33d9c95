"""The examples one at a time, for TFDS's stock writer."""

import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from etils import epath

from image_multilabel.images.normalize import normalize
from image_multilabel.images.picture import ImageError
from image_multilabel.problems import SourceError
from image_multilabel.settings import Source
from image_multilabel.source.plan import PlannedImage
from image_multilabel.writing import survey, tasks
from image_multilabel.writing.record import Recipe
from image_multilabel.writing.workers import Workers


class Split(NamedTuple):
    examples: list[PlannedImage]
    recipe: Recipe
    skips: bool
    unpacked: tempfile.TemporaryDirectory[str]
    """Held so that the images of archives stay on disk."""


def splits(source: Source, download_dir: epath.Path) -> dict[str, Split]:
    unpacked = tempfile.TemporaryDirectory(prefix="image_multilabel-")
    plan = survey.survey(
        source, epath.Path(unpacked.name), Workers(1), download_dir=download_dir
    ).plan
    skips = source.settings.on_error == "skip"
    if plan.problems and not skips:
        raise SourceError(plan.problems)
    recipe = Recipe.of(source.settings, plan)
    return {
        name: Split([e for e in plan.examples if e.split == name], recipe, skips, unpacked)
        for name in plan.splits
    }


def examples(split: Split) -> Iterator[tuple[str, dict[str, Any]]]:
    for example in split.examples:
        try:
            image = normalize(tasks.read_image(example.path), split.recipe.images)
        except ImageError as error:
            if split.skips:
                continue
            raise SourceError(
                [example.problem("unreadable image", error.cause, error.remedy)]
            ) from None
        yield (
            example.filename,
            split.recipe.example(example.filename, image, example.labels, example.fields),
        )
