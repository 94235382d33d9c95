"""Label Studio's JSON export of a project with Choices. Predictions and drafts are not labels."""

from collections.abc import Iterator
from typing import Any

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError, listing, quote, suggest
from image_multilabel.source.files.text import IMAGE_NAME, tidy
from image_multilabel.source.labelling import (
    Context,
    LabelFile,
    Labelling,
    LabelRow,
    LabelRows,
    LabelsRead,
)
from image_multilabel.source.splits import split_names

_Choice = tuple[str, str]
"""The name of a Choices tag, and what was chosen in it."""


NAME = "label_studio"


def detect(files: list[LabelFile], context: Context) -> list[LabelFile]:
    return list(filter(_is_ours, files))


def _is_ours(file: LabelFile) -> bool:
    tasks = file.json
    if not isinstance(tasks, list) or not tasks or not isinstance(tasks[0], dict):
        return False
    return isinstance(tasks[0].get("data"), dict) and "annotations" in tasks[0]


def read(files: list[LabelFile], context: Context) -> LabelsRead:
    labellings, used = [], []
    for file in files:
        try:
            rows = LabelRows.of(list(_rows(file, context)))
        except (KeyError, TypeError, AttributeError):
            cause = "a task is not as Label Studio writes them"
            raise SourceError.of(
                "bad label file", file.name, cause, "Export it as JSON again."
            ) from None
        used.append(file)
        split = split_names.of_label_file(file.name)
        labellings.append(Labelling(file.name, rows, "Label Studio choices", split))
    return LabelsRead(labellings, used)


def _rows(file: LabelFile, context: Context) -> Iterator[LabelRow]:
    answered = [(task, answers) for task in file.json if (answers := _answers(task))]
    choices = {choice for _, answers in answered for answer in answers for choice in answer}
    name_of = _class_names(choices, file, context.settings.labels.tags_columns)
    for task, answers in answered:
        image = _image(task, context.settings.labels.image_column)
        labellings = {tuple(sorted({name_of[c] for c in a if c in name_of})) for a in answers}
        if len(labellings) == 1:
            yield LabelRow(image, Labels(labellings.pop()))
            continue
        cause = (
            f"the annotations of task {task.get('id')}, {quote(image)}, disagree: "
            + " and ".join(f"[{listing(names)}]" for names in sorted(labellings))
        )
        remedy = "Delete the wrong one, or mark the right one as ground truth."
        yield LabelRow(image, Problem("conflicting rows", file.name, None, cause, remedy))


def _answers(task: dict[str, Any]) -> list[set[_Choice]]:
    """The choices in each annotation that counts. A skipped task has none."""
    annotations = [one for one in task["annotations"] if not one.get("was_cancelled")]
    return [
        {
            (result.get("from_name", ""), tidy(str(choice)))
            for result in annotation["result"]
            for choice in result.get("value", {}).get("choices", [])
        }
        for annotation in [one for one in annotations if one.get("ground_truth")] or annotations
    ]


def _class_names(
    choices: set[_Choice], file: LabelFile, named: tuple[str, ...]
) -> dict[_Choice, str]:
    controls = sorted({control for control, _ in choices})
    if not controls:
        cause = "no annotation in this Label Studio export has choices"
        raise SourceError.of("no labels", file.name, cause, "For boxes, export as COCO instead.")
    if only := next((name for name in named if name not in controls), None):
        cause = f"`tags_column` names the choices {quote(only)}, which are not there"
        raise SourceError.of("bad setting", file.name, cause, suggest(only, controls))
    choices = {choice for choice in choices if not named or choice[0] in named}
    # "Yes" to one question is not "Yes" to another.
    clash = len({name for _, name in choices}) < len(choices)
    return {choice: ": ".join(choice) if clash else choice[1] for choice in choices}


def _image(task: dict[str, Any], key: str | None) -> str:
    data = task["data"]
    if key or "image" in data:
        return str(data[key or "image"])
    texts = [value for value in data.values() if isinstance(value, str)]
    return next(filter(IMAGE_NAME.search, texts), texts[0] if texts else "")
