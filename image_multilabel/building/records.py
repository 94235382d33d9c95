"""What generation leaves: finished records in pieces, and what the manifest will say of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from image_multilabel import progress
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.process_images import ImageStage
from image_multilabel.building.workers.image_tasks import Recipe
from image_multilabel.building.workers.pieces import Index
from image_multilabel.building.workers.runners import Runner
from image_multilabel.problems import Problem
from image_multilabel.source.plan import Plan


@dataclass(frozen=True)
class Records:
    plan: Plan
    """With the examples that will be stored, as they will be stored."""
    index: Index
    piece_of: NDArray[np.int32]
    """For each of the plan's examples: where its record is, and in which of `pieces`."""
    pieces: list[str]
    order: NDArray[np.int64]
    """The examples' numbers in the order of the shards, split by split."""
    split_sizes: dict[str, int]
    digests: Mapping[str, bytes]
    unreadable: list[Problem]

    @property
    def size(self) -> tuple[int, int] | None:
        """The stored height and width, if all images have the same."""
        heights, widths = self.index["stored_height"], self.index["stored_width"]
        if len(heights) and (heights == heights[0]).all() and (widths == widths[0]).all():
            return int(heights[0]), int(widths[0])
        return None


def check_only(planned: PlannedBuild, runner: Runner) -> Records:
    """Has every image checked as a build would, and makes no record."""
    plan, recipe = planned.plan, Recipe(planned.source.settings.images, planned.schema)
    with progress.task("Images", len(plan.examples)) as bar:
        stage = ImageStage(planned, recipe, runner, bar)
        rows = [row for good, _, _ in stage.process(range(len(plan.examples))) for row in good]
    return Records(
        plan=replace(plan, examples=[plan.examples[row] for row in rows]),
        index=stage.index[rows],
        piece_of=stage.piece_of[rows],
        pieces=[],
        order=np.arange(0),
        split_sizes={},
        digests=stage.digests,
        unreadable=stage.unreadable,
    )
