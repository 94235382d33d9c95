"""Labels that `labels.pattern` finds in each filename."""

import re

from image_multilabel.labels import Labels
from image_multilabel.problems import SourceError, quote
from image_multilabel.source.labelling import Context, Labelling, LabelRow
from image_multilabel.source.tables import tags


def read(pattern: str, context: Context) -> Labelling:
    search = re.compile(pattern).search
    separator = context.settings.labels.separator or tags.NONE
    known: dict[tuple[str, ...], Labels[str]] = {}
    rows = []
    for image, name in enumerate(context.images.names):
        if match := search(name):
            groups = match.groups("") or (match[0],)
            if groups not in known:
                found = (tag for group in groups for tag in tags.split(group, separator) or ())
                known[groups] = Labels(tuple(found))
            rows.append(LabelRow(image, known[groups]))
    if not rows:
        raise SourceError.of(
            "no labels",
            context.images.names[0],
            f"`pattern` {quote(pattern)} is found in no filename, such as this one",
            "Correct it. It is searched in the path from the source folder, with / between parts.",
        )
    return Labelling("", rows, f"file names, by the pattern {quote(pattern)}")
