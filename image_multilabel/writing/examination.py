"""Has every image read and checked, and judges the results."""

import functools
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from etils import epath
from numpy.typing import NDArray

from image_multilabel import console, progress
from image_multilabel.format.facts import FACTS
from image_multilabel.problems import Problem, SourceError, count
from image_multilabel.settings import ImageSettings
from image_multilabel.source import plan_checks
from image_multilabel.source.labelling import setting
from image_multilabel.source.plan import Plan, PlannedImage
from image_multilabel.writing import tasks
from image_multilabel.writing.record import Recipe
from image_multilabel.writing.survey import Survey, in_batches
from image_multilabel.writing.workers import Runner

if TYPE_CHECKING:
    from image_multilabel.writing.reuse import Donor

_NEARLY_BLACK = 0.26  # Of white. 14-bit data in a 16-bit file reaches a quarter.


class Spool(NamedTuple):
    """A file of records end to end."""

    path: str
    records: int


@dataclass(frozen=True)
class Examination:
    examples: list[PlannedImage]
    """Those that are good, in the order in which they were given."""
    facts: NDArray[np.void]
    digests: dict[str, bytes]
    spools: list[Spool]
    unreadable: list[Problem]

    @property
    def size(self) -> tuple[int, int] | None:
        """The stored height and width, if all images have the same."""
        heights, widths = self.facts["stored_height"], self.facts["stored_width"]
        if len(heights) and (heights == heights[0]).all() and (widths == widths[0]).all():
            return int(heights[0]), int(widths[0])
        return None


class Verdict(NamedTuple):
    plan: Plan
    """Without the unreadable images."""
    errors: list[Problem]
    skipped: list[Problem]
    warnings: list[Problem]


def examine(
    found: Survey,
    examples: Sequence[PlannedImage],
    runner: Runner,
    spool_folder: epath.Path | None = None,
    donor: "Donor | None" = None,
) -> Examination:
    """With a `spool_folder`, the workers also make the records and leave them there."""
    groups = list(in_batches(examples, runner))
    paths = [os.fspath(spool_folder / str(n)) if spool_folder else None for n in range(len(groups))]

    def batch(group: Sequence[PlannedImage], spool: str | None) -> tasks.Batch:
        stored = donor.look_up([found.digests[e.filename] for e in group]) if donor else []
        pairs = itertools.zip_longest(group, stored)
        return tasks.Batch(
            [(e.filename, e.path, e.labels, e.fields, old) for e, old in pairs], spool
        )

    recipe = Recipe.of(found.source.settings, found.plan)
    work = functools.partial(tasks.examine_batch, recipe, donor.shards if donor else None)
    good, facts, spools, unreadable = [], [np.empty(0, FACTS)], [], []
    digests = dict(found.digests)
    reused = damaged = 0
    with progress.task("Images", len(examples)) as bar:
        results = runner.map(work, map(batch, groups, paths))
        for group, path, result in zip(groups, paths, results, strict=True):
            for number, (example, digest) in enumerate(zip(group, result.digests, strict=True)):
                if digests.setdefault(example.filename, digest) != digest:
                    cause, remedy = "changed during the build", "Build again when it is finished."
                    raise SourceError([example.problem("changed image", cause, remedy)])
                if error := result.errors.get(number):
                    unreadable.append(
                        example.problem("unreadable image", error.cause, error.remedy)
                    )
                else:
                    good.append(example)
            facts.append(result.facts)
            spools += [Spool(path, len(result.facts))] if path else []
            reused, damaged = reused + result.reused, damaged + result.damaged
            bar.update(len(group))
    if donor and reused:
        console.tell(f"Took {count(reused, 'image')} from {donor.full_name} without decoding.")
    if donor and damaged:
        console.warn(
            f"{donor.full_name} is damaged, so {count(damaged, 'image')} had to be redone."
        )
    unreadable.sort(key=lambda problem: (problem.file, problem.line or 0))
    return Examination(good, np.concatenate(facts), digests, spools, unreadable)


def judge(found: Survey, examination: Examination) -> Verdict:
    settings = found.source.settings
    plan = found.plan
    if len(examination.examples) < len(plan.examples):
        plan = replace(plan, examples=sorted(examination.examples))
    bad = [*plan.problems, *examination.unreadable]
    skipped, errors = (bad, []) if settings.on_error == "skip" else ([], bad)
    if not errors and (empty := plan_checks.empty_splits(plan)):
        skipped, errors = [], [*empty, *bad]
    warnings = plan_checks.warnings(plan, examination.digests, settings)
    warnings += _darkness(examination, settings.images)
    if mixed := _mixed_sizes(examination, settings.images):
        (errors if settings.images.format == "raw" else warnings).append(mixed)
    return Verdict(plan, errors, skipped, warnings)


def _mixed_sizes(examination: Examination, settings: ImageSettings) -> Problem | None:
    if examination.size or not examination.examples:
        return None
    sizes = examination.facts[["stored_width", "stored_height"]]
    pair = [0, int((sizes != sizes[0]).argmax())]
    shown = [f"{examination.examples[i].filename} is {sizes[i][0]}x{sizes[i][1]}" for i in pair]
    if settings.format == "raw":
        effect = 'format = "raw" needs one size'
    else:
        effect = "the batches of tfds.load will be padded with black"
    remedy = (
        "Choose another `fit`."
        if settings.size
        else f"Give them one size {setting('size', 224, 'images')}"
    )
    cause = f"the images differ in size ({', '.join(shown)}), and {effect}"
    return Problem("mixed sizes", "images", None, cause, remedy)


def _darkness(examination: Examination, settings: ImageSettings) -> list[Problem]:
    peaks = examination.facts["peak"][examination.facts["peak"] > 0]
    if not len(peaks) or (usual := float(np.median(peaks))) > _NEARLY_BLACK * settings.max_value:
        return []
    # A few saturated pixels must not decide the scale.
    white = 2 ** int(np.quantile(peaks, 0.9, method="lower")).bit_length() - 1
    cause = (
        f"{count(len(peaks), '16-bit image')} will be nearly black: the brightest value is "
        f"usually {usual:g}, of {settings.max_value:g}"
    )
    remedy = f"Say which value is white {setting('max_value', white, 'images')}"
    return [Problem("dark images", "images", None, cause, remedy)]
