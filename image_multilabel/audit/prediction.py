"""Predicts each image's labels from its embedding and the labels of the other images.

The images are divided into neighbourhoods of bounded size, which keeps the time linear. In each,
kernel ridge regression and a vote of the nearest images give a margin for which the image was held
out. A logistic curve for each class then turns margins into probabilities.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from image_multilabel import progress
from image_multilabel.audit import neighbourhoods
from image_multilabel.audit.calibration import Calibration
from image_multilabel.audit.given_labels import UNKNOWN, Cells, Indices, Scores, blocks
from image_multilabel.audit.subjects import Subjects

_Floats = NDArray[np.floating[Any]]

_ALWAYS_JUDGED = 32  # The commonest classes. Others only in neighbourhoods that have them.
_KERNEL_SHARPNESS = 2
_RIDGE = 0.5
_VOTERS = 50
_VOTE_SHARPNESS = 10
_VOTE_SHARE = 0.25


def predict(
    subjects: Subjects, vectors: _Floats, learnable: NDArray[np.bool_]
) -> tuple[Iterator[Scores], NDArray[np.bool_]]:
    """Probabilities, and which classes they are for. `vectors` have length 1."""
    parts = neighbourhoods.divide(vectors)
    commonest = np.argsort(-subjects.positives * learnable, kind="stable")[:_ALWAYS_JUDGED]

    def margins(part: neighbourhoods.Neighbourhood) -> tuple[Indices, Cells, _Floats]:
        both, own = np.concatenate(part), slice(len(part.members))
        classes = np.union1d(commonest, subjects.classes_in(both))
        classes = classes[learnable[classes]]
        cells = subjects.cells(both, classes)
        chosen = vectors[both].astype(np.float32)
        likeness = chosen @ chosen.T
        mixed = (1 - _VOTE_SHARE) * _ridge(likeness, cells) + _VOTE_SHARE * _vote(likeness, cells)
        return classes, cells[own], mixed[own]

    calibration = Calibration(len(learnable))
    with progress.task("Learning", len(vectors)) as bar:
        for part in parts:
            calibration.add(*margins(part))
            bar.update(len(part.members))
    judged = calibration.fit(subjects.negatives) & learnable

    def scores() -> Iterator[Scores]:
        for part in parts:
            classes, _, values = margins(part)  # Keeping them all would be images times classes.
            classes, values = classes[judged[classes]], values[:, judged[classes]]
            values = calibration.probabilities(classes, values)
            rows, places = subjects.images(part.members)
            for block in blocks(len(rows), len(classes)) if len(classes) else ():
                yield Scores(rows[block], classes, values[places[block]])

    return scores(), judged


def _ridge(likeness: _Floats, cells: Cells) -> _Floats:
    """What kernel ridge regression on all other known cells of its class gives for each cell."""
    kernel = np.exp(_KERNEL_SHARPNESS * (likeness - 1)) + 1  # The 1 is the intercept.
    margins = np.zeros(cells.shape, np.float32)
    known_alike = defaultdict(list)
    for column, known in enumerate(cells.T != UNKNOWN):
        known_alike[known.tobytes()].append(column)
    for columns in known_alike.values():
        known = cells[:, columns[0]] != UNKNOWN
        if not known.any():
            continue
        system = kernel[np.ix_(known, known)]
        system[np.diag_indices_from(system)] += _RIDGE
        # The inverse of the system is half.T @ half.
        factor = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
        half = linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        targets = cells[np.ix_(known, columns)].astype(np.float32)
        weights = half.T @ (half @ targets)
        # Leaving one out has a closed form, so one fit serves all the folds.
        diagonal = np.einsum("ij,ij->j", half, half)
        margins[np.ix_(known, columns)] = targets - weights / diagonal[:, None]
        margins[np.ix_(~known, columns)] = kernel[np.ix_(~known, known)] @ weights
    return margins


def _vote(likeness: _Floats, cells: Cells) -> _Floats:
    """The share of near images that have a class. Those that agree on other classes count more."""
    has, lacks = (cells == 1).astype(np.float32), (cells == 0).astype(np.float32)
    others = np.where(np.eye(len(cells), dtype=bool), -np.inf, likeness)
    voters = min(_VOTERS, len(cells) - 1)
    least = np.partition(others, -voters, axis=1)[:, -voters, None]
    differences = has @ lacks.T
    logs = np.where(
        others >= least, _VOTE_SHARPNESS * others - differences - differences.T, -np.inf
    )
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    # The factors take the cell's own class out of the differences again.
    ayes, noes = weights @ has * np.exp(lacks), weights @ lacks * np.exp(has)
    usual = has.sum(axis=0) / np.maximum((has + lacks).sum(axis=0), 1)  # If no voter knows.
    return np.asarray((ayes + 1e-20 * usual) / (ayes + noes + 1e-20))
