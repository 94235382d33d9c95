"""COCO instances JSON: an image has each class of which it has an annotation."""

from collections.abc import Iterator

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError, quote
from image_multilabel.source.files.text import tidy
from image_multilabel.source.labelling import (
    Context,
    LabelFile,
    Labelling,
    LabelRow,
    LabelRows,
    LabelsRead,
)
from image_multilabel.source.splits import split_names

_EXPORT_AGAIN = "Correct it, or export the file again."


NAME = "coco"


def detect(files: list[LabelFile], context: Context) -> list[LabelFile]:
    return list(filter(_is_ours, files))


def _is_ours(file: LabelFile) -> bool:
    return isinstance(file.json, dict) and isinstance(file.json.get("images"), list)


def read(files: list[LabelFile], context: Context) -> LabelsRead:
    labellings, used = [], []
    for file in files:
        # Captions, keypoints and lists of test images lie beside the instances.
        other_task = (
            not file.json.get("categories")
            or "annotations" not in file.json
            or "keypoints" in file.name
        )
        if other_task and context.detecting:
            continue
        try:
            names = _by_id(file, "categories", "name")
            rows = LabelRows.of(list(_rows(file, names)))
        except (KeyError, TypeError, AttributeError) as error:
            lack = (
                f"an entry has no {error}" if isinstance(error, KeyError) else "a part is missing"
            )
            cause = f"it is not COCO instances JSON: {lack}"
            raise SourceError.of("bad label file", file.name, cause, _EXPORT_AGAIN) from None
        used.append(file)
        split, classes = split_names.of_label_file(file.name), tuple(dict.fromkeys(names.values()))
        labellings.append(Labelling(file.name, rows, "COCO instances", split, classes))
    return LabelsRead(labellings, used)


def _rows(file: LabelFile, names: dict[str, str]) -> Iterator[LabelRow]:
    def fault(cause: str) -> Problem:
        return Problem("bad row", file.name, None, cause, _EXPORT_AGAIN)

    images = _by_id(file, "images", "file_name")
    found: dict[str, dict[str, None]] = {image: {} for image in images}
    for annotation in file.json["annotations"]:
        image = str(annotation["image_id"])
        if image not in found:
            yield LabelRow(
                "", fault(f"an annotation has image_id {image}, which is not in `images`")
            )
            continue
        segments = annotation.get("segments_info", [annotation])
        found[image].update({str(segment["category_id"]): None for segment in segments})
    for image, categories in found.items():
        name = images[image]
        if strays := categories.keys() - names.keys():
            cause = f"{quote(name)} has category_id {min(strays)}, which is not in `categories`"
            yield LabelRow(name, fault(cause))
        else:
            yield LabelRow(name, Labels(tuple(names[category] for category in categories)))


def _by_id(file: LabelFile, section: str, key: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for entry in file.json[section]:
        value = tidy(str(entry[key]))
        if entries.setdefault(str(entry["id"]), value) != value:
            cause = f"two different {section} have the id {entry['id']}"
            raise SourceError.of("bad label file", file.name, cause, _EXPORT_AGAIN)
    return entries
