"""Class folders."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from image_multilabel import storage
from image_multilabel.labels import Labels
from image_multilabel.problems import SourceError, listing, quote
from image_multilabel.source.files.matching import ImageIndex
from image_multilabel.source.files.text import tidy
from image_multilabel.source.labelling import Context, Labelling, LabelRow, LabelRows

NAME = "folders"


def read(context: Context) -> Labelling:
    images = context.images
    class_of = _classes_by_folder(images)
    found = {
        image: class_of[folder]
        for image, name in enumerate(images.names)
        if (folder := name.rpartition("/")[0]) in class_of
    }
    labels = {name: Labels((name,)) for name in class_of.values()}
    rows = {image: LabelRow(image, labels[name]) for image, name in found.items()}
    copies = _copies(found, images)
    for first, *others in copies:
        rows[first] = LabelRow(first, Labels(tuple(found[image] for image in (first, *others))))
        rows |= {image: LabelRow(image, None) for image in others}
    merged = f"; {len(copies):,} images lie in several and have several labels" if copies else ""
    return Labelling("", LabelRows.of(rows.values()), f"class folders{merged}")


def _classes_by_folder(images: ImageIndex) -> dict[str, str]:
    paths = {p: f.rest for p, f in images.folders.items() if f.rest and not f.beside_splits}
    # Folders that all images share, above the classes or below them, say nothing.
    while len({parts[0] for parts in paths.values()}) == 1:
        paths = {path: parts[1:] for path, parts in paths.items() if parts[1:]}
    if not paths:
        raise SourceError.of(
            "no labels",
            images.names[0],
            "no labels were found for images such as this one",
            "Put a table beside the images with a column that names them, or sort them into two "
            "or more class folders, or set `pattern` under [labels] to read them from file names.",
        )
    below = {parts[1:] for parts in paths.values()}
    if len(below) > 1:
        path, parts = max(paths.items(), key=lambda item: (len(item[1]), item[0]))
        skipped = "[^/]+/" * path.split("/").index(parts[0])
        raise SourceError.of(
            "ambiguous labels",
            path,
            f"folders lie within folders, so the class could be {listing(map(quote, parts))}",
            f"Choose under [labels] in dataset.toml. For the outer: pattern = '^{skipped}([^/]+)/'"
            "  For the inner: pattern = '([^/]+)/[^/]+$'",
        )
    return {path: tidy(parts[0]) for path, parts in paths.items()}


def _copies(classes: dict[int, str], images: ImageIndex) -> list[list[int]]:
    """Files with one name and the same bytes, in several class folders of one split."""

    def regroup(groups: Iterable[Iterable[int]], key: Callable[[int], Hashable]) -> list[list[int]]:
        finer: dict[Hashable, list[int]] = defaultdict(list)
        for number, group in enumerate(groups):
            for image in group:
                try:
                    finer[number, key(image)].append(image)
                except OSError:  # Reported when the image is read.
                    continue
        return [group for group in finer.values() if len(group) > 1]

    groups = regroup([classes], lambda i: (images.split(i), images.names[i].rpartition("/")[2]))
    groups = regroup(groups, lambda image: storage.size(images.paths[image]))
    return regroup(groups, lambda image: storage.sha256(images.paths[image]))
