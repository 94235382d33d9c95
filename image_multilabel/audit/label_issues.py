"""Ranks a version's images by their most doubtful label."""

from typing import Any

import numpy as np
import pandas as pd

from image_multilabel import progress, storage
from image_multilabel.audit import user_scores
from image_multilabel.audit.duplicates import Duplicates
from image_multilabel.audit.given_labels import UNKNOWN, GivenLabels
from image_multilabel.audit.user_scores import Scores
from image_multilabel.problems import Problem, SourceError, count
from image_multilabel.versions.stored import Stored


def rank(
    stored: Stored,
    duplicates: Duplicates,
    scores: Any = None,
    model: storage.PathLike | None = None,
) -> pd.DataFrame:
    """A row for each judged image, worst first, as `Dataset.label_issues` describes it.

    The frame's `attrs["warnings"]` is a list of Problems, for the caller to print.
    """
    if scores is not None and model is not None:
        cause = "both scores and a model were given"
        remedy = "Leave out one: with your own scores, no model is needed."
        raise SourceError.of("bad scores", stored.full_name, cause, remedy)
    given = GivenLabels(stored)
    if scores is None:
        raise SourceError.of("bad scores", stored.full_name, "no scores were given", "Give some.")
    frame = _ranked(stored, given, user_scores.read(stored, scores))
    if frame.empty:
        remedy = "Give numbers for images and classes whose labels are known."
        raise SourceError.of("bad scores", stored.full_name, "no label has a score", remedy)
    return frame


def _ranked(stored: Stored, given: GivenLabels, scores: Scores) -> pd.DataFrame:
    total = len(stored.manifest)
    doubt, probability = np.full(total, -1.0), np.zeros(total)
    classes, present = np.zeros(total, np.intp), np.zeros(total, np.int64)
    gaps = 0
    with progress.task("Ranking", len(given.rows)) as bar:
        for rows, values in scores.blocks:
            cells = given.cells(rows, scores.classes)
            # Where an image has one class, the useful suggestion is the class to replace it.
            judged = cells == 0 if given.single else cells != UNKNOWN
            missing = judged & np.isnan(values)
            doubts = np.where(judged & ~missing, np.abs(cells - values), -1)
            worst = np.arange(len(rows)), doubts.argmax(axis=1)
            doubt[rows], probability[rows] = doubts[worst], values[worst]
            classes[rows], present[rows] = scores.classes[worst[1]], cells[worst]
            gaps += int(missing[doubts[worst] >= 0].sum())
            bar.update(len(rows))
    rows = np.flatnonzero(doubt >= 0)
    frame = stored.manifest.select(["filename", "split"]).take(rows).to_pandas()
    frame["class"] = np.array(stored.metadata.class_names, object)[classes[rows]]
    frame = frame.assign(given=present[rows], probability=probability[rows], doubt=doubt[rows])
    frame = frame.sort_values(["doubt", "filename"], ascending=[False, True], ignore_index=True)
    del frame["doubt"]
    frame.attrs["warnings"] = scores.warnings + _left_out(stored, len(given.rows), len(rows), gaps)
    return frame


def _left_out(stored: Stored, labelled: int, judged: int, gaps: int) -> list[Problem]:
    causes = []
    if judged < labelled:
        causes.append(
            f"there are no scores for {labelled - judged:,} of {count(labelled, 'labelled image')}"
        )
    if gaps:
        causes.append(f"the score is blank or NaN for {count(gaps, 'label')}")
    remedy = "They are not judged."
    return [Problem("missing scores", stored.full_name, None, cause, remedy) for cause in causes]
