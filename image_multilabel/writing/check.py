"""Finds all that a build would, and writes nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from etils import epath

from image_multilabel.settings import Source
from image_multilabel.source.plan import Plan
from image_multilabel.writing import examination, survey
from image_multilabel.writing.examination import Verdict
from image_multilabel.writing.survey import Survey
from image_multilabel.writing.workers import Workers


@contextmanager
def _surveyed(source: Source, workers: Workers) -> Iterator[Survey]:
    """Archives and downloads stay on disk until the block ends."""
    with tempfile.TemporaryDirectory(prefix="image_multilabel-") as folder:
        scratch = epath.Path(folder)
        yield survey.survey(source, scratch, workers, download_dir=scratch)


def plan(source: Source) -> Plan:
    """Decodes no image."""
    with Workers() as workers, _surveyed(source, workers) as found:
        return found.plan


def check(source: Source, worker_count: int | None = None) -> Verdict:
    with Workers(worker_count) as workers, _surveyed(source, workers) as found:
        return examination.judge(found, examination.examine(found, found.plan.examples, workers))
