"""Chooses and fetches what the contact sheet and the report show."""

from collections.abc import Sequence

import numpy as np

from image_multilabel.format import manifest
from image_multilabel.images import display
from image_multilabel.images.picture import to_image, to_pixels
from image_multilabel.reading.examples import Examples
from image_multilabel.versions import statistics
from image_multilabel.versions.stored import Stored
from image_multilabel.versions.summary import summarize
from image_multilabel.views import report
from image_multilabel.views.pictures import Details, Thumbnail

_EXAMPLES_OF_EACH_CLASS = 6


def thumbnails(stored: Stored, rows: Sequence[int], side: int) -> list[Thumbnail]:
    found, names = [], stored.metadata.class_names
    for example in Examples(stored, rows):
        image = to_image(display.stretched(example["image"]))
        image.thumbnail((side, side))
        labels = [names[index] for index in np.flatnonzero(example["labels"])]
        found.append(Thumbnail(to_pixels(image), example["filename"], labels))
    return found


def report_page(stored: Stored) -> str:
    summary = summarize(stored)
    labelled = statistics.labelled_rows(stored)
    totals = [sum(counts) for counts in summary.positives]
    commonest = sorted(range(len(totals)), key=lambda label: -totals[label])
    paired = sorted(commonest[: report.PAIRED_CLASSES])

    shown = [label for label in commonest[: report.THUMBNAILS] if totals[label]]
    each = min(_EXAMPLES_OF_EACH_CLASS, report.THUMBNAILS // max(1, len(shown)))
    rows, labels = manifest.flattened(stored.manifest, "labels")
    # An image with few labels is the clearest example of each of them.
    by_class = np.lexsort((np.bincount(rows)[rows], labels))
    starts = np.searchsorted(labels[by_class], range(len(totals)))
    examples = {}
    for label in sorted(shown) if len(totals) <= 100 else shown:
        chosen = by_class[starts[label] : starts[label] + min(each, totals[label])]
        examples[label] = thumbnails(stored, rows[chosen].tolist(), report.THUMBNAIL_SIDE)

    details = Details(
        labels_per_image=statistics.labels_per_image(labelled),
        source_sizes=statistics.source_sizes(stored.manifest),
        paired_classes=paired,
        co_occurrence=statistics.co_occurrence(labelled, paired, len(totals)),
        examples=examples,
    )
    return report.render(summary, details)
