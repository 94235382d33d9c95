"""From a source to its Plan."""

import gc
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter

from etils import epath

from image_multilabel.labels import Labels
from image_multilabel.problems import Problem, SourceError, count, listing
from image_multilabel.settings import GroupPattern, Settings, Source
from image_multilabel.source import answers
from image_multilabel.source.bulk import maker, sample
from image_multilabel.source.files import archives, image_files
from image_multilabel.source.files.matching import ImageIndex
from image_multilabel.source.files.tree import Files, Tree
from image_multilabel.source.formats import candidates, detection
from image_multilabel.source.labelling import Context, Labelling, Question, UnsettledError, setting
from image_multilabel.source.labels import folder_rows, kept_columns
from image_multilabel.source.labels.classes import ClassIndexer, ClassNames
from image_multilabel.source.labels.merge import LabelMerger
from image_multilabel.source.plan import Plan, PlannedImage, Value
from image_multilabel.source.splits.split_names import in_usual_order


def plan(
    source: Source,
    scratch: epath.Path,
    downloads: Mapping[str, str] | None = None,
) -> Plan:
    """Reads the labels and joins them to the images. `fractions` is not applied yet.

    Archives are unpacked into `scratch`. `downloads` are paths by name, and count as lying in the
    source folder.
    """
    settings = source.settings
    downloads = downloads or {}
    packed = {name: path for name, path in downloads.items() if archives.is_archive(name)}
    loose = {name: path for name, path in downloads.items() if name not in packed}
    tree = Tree(source.folder).with_files(loose)
    fetched = archives.unpack(packed, scratch, settings.labels.encoding)
    tree = tree.with_files(fetched.files)
    with _garbage_collection_paused():
        found, unpacked = image_files.find(
            tree, settings.images.paths, scratch, settings.labels.encoding
        )
        tree, images = tree.with_files(unpacked.files), ImageIndex(found)
        del found

        def read(trial: Settings) -> Plan:
            return _read_labels(trial, images, tree, source.table)[0]

        try:
            made, questions = _read_labels(settings, images, tree, source.table)
        except UnsettledError as error:
            raise SourceError([answers.answered(error.question, settings, read)]) from None
        asked = [answers.answered(question, settings, read) for question in questions]
        hidden = image_files.passed_over(tree, settings.images.paths)
        of_files = [*fetched.warnings, *unpacked.warnings, *hidden]
        return replace(made, warnings=[*of_files, *asked, *made.warnings])


def _read_labels(
    settings: Settings, images: ImageIndex, tree: Tree, frame: object
) -> tuple[Plan, list[Question]]:
    """The plan, and the warnings whose answers have yet to be tried. Raises UnsettledError."""
    rename, rename_files = candidates.read_rename(settings.labels, tree)
    context = Context(settings, images, tree, rename)
    labellings, used, raised, pinned = detection.read(context, frame, rename_files)
    label_files = {file.name: file.path for file in used}
    labellings = [folder_rows.spread(labelling, images) for labelling in labellings]
    classes = ClassNames(context)
    merger = LabelMerger(context, classes)
    for labelling in labellings:
        merger.add(labelling)
    class_names = classes.final(labellings)
    _refuse_idle_threshold(labellings, settings)
    findings = [": ".join(filter(None, [one.file, one.finding])) for one in labellings]
    del labellings, labelling, used  # The tables are as large as the plan that is about to be made.
    warnings = [one for one in raised if isinstance(one, Problem)]
    made = _assemble(merger, class_names, findings, label_files, warnings, context)
    return replace(made, pinned=pinned), [one for one in raised if isinstance(one, Question)]


def _refuse_idle_threshold(labellings: list[Labelling], settings: Settings) -> None:
    """The record would get a `label_scores` of zeros."""
    rows = (labels for one in labellings for labels in one.rows.labels)
    scored = (isinstance(labels, Problem) or bool(labels and labels.scores) for labels in rows)
    if settings.labels.threshold is not None and not any(scored):
        cause = "`threshold` is set, and the labels have no numbers for it to apply to"
        remedy = "Remove it, or name the numbers in `columns` or `value_column` under [labels]."
        raise SourceError.of("bad setting", "dataset.toml", cause, remedy)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Millions of small tuples make the collector walk the heap again and again, for nothing."""
    if not gc.isenabled():
        yield
        return
    gc.collect(1)  # The caller's young objects are not to be aged unexamined below.
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Moves the plan to the oldest generation without a walk.
            gc.freeze()
            gc.unfreeze()
        gc.enable()


def _assemble(
    merger: LabelMerger,
    class_names: tuple[str, ...],
    findings: list[str],
    label_files: Files,
    format_warnings: Iterable[Problem],
    context: Context,
) -> Plan:
    """Makes an example of each labelled image, and accounts for the other images."""
    settings, images = context.settings, context.images
    examples, without_row, unlisted = _labelled_examples(merger, class_names, context)
    if not class_names and not merger.problems:
        cause = "no image has any label"
        raise SourceError.of("no labels", listing(label_files) or "table", cause, "Fill them in.")

    has_mask = (
        "unknown" in settings.labels.values.values()
        or any(map(attrgetter("labels.unknown"), examples))
        or any(map(attrgetter("labels.rest_unknown"), examples))
    )
    splits = {*filter(None, merger.splits), *map(attrgetter("split"), examples)}
    warnings = list(format_warnings)
    if unlisted and merger.lists_train:
        names = [images.names[image] for image in unlisted]
        cause = f"no split lists {count(len(names), 'image')}, put in train: {listing(names)}"
        warnings.append(Problem("images in no list", names[0], None, cause, "List them."))
    if without_row and (unlabelled := settings.splits.unlabelled):
        _refuse_shared_split(unlabelled, splits)
        splits.add(unlabelled)
        nothing: Labels[int] = Labels(rest_unknown=has_mask)
        blanks = ("",) * len(settings.labels.keep)
        for image in without_row:
            name, path = images.names[image], images.paths[image]
            examples.append(PlannedImage(name, path, unlabelled, nothing, blanks, "", name, None))
        examples.sort()
    elif without_row:
        names = [images.names[image] for image in without_row]
        cause = f"no row or label for {count(len(names), 'image')}, left out: {listing(names)}"
        remedy = f"Label them, or store them {setting('unlabelled', 'predict', 'splits')}"
        warnings.append(Problem("images without a row", names[0], None, cause, remedy))

    field_types = _complete(examples, settings)
    return Plan(
        examples=examples,
        class_names=class_names,
        has_mask=has_mask,
        field_types=field_types,
        splits=in_usual_order(splits),
        label_files=label_files,
        findings=findings,
        problems=sorted(merger.problems, key=lambda problem: (problem.file, problem.line or 0)),
        warnings=warnings,
    )


def _labelled_examples(
    merger: LabelMerger, class_names: tuple[str, ...], context: Context
) -> tuple[list[PlannedImage], list[int], list[int]]:
    """The examples, the images that have no row, and the images that no split lists."""
    images, single = context.images, context.settings.labels.single
    entries, passed_over = merger.entries, merger.passed_over
    index = ClassIndexer(
        class_names, context, [entry.labels for entry in sample(entries) if entry]
    ).index
    examples, without_row, unlisted = [], [], []
    make = maker(PlannedImage)
    for image, entry, name, path, folder_split in zip(
        itertools.count(), entries, images.names, images.paths, images.splits()
    ):
        entries[image] = None  # Makes room for the example.
        if image in passed_over:
            continue
        if entry is None or entry.labels is None:
            without_row.append(image)
        elif single and len(entry.labels.positive) != 1:
            cause = f"has {count(len(entry.labels.positive), 'label')}, and `single` asks for one"
            merger.reject(image, "bad row", entry, cause, "Correct its labels, or remove `single`.")
        else:
            file, line, _, scope, split, fields, group = entry
            if not (split := split or folder_split):
                unlisted.append(image)
                split = "train"
            labels = index(entry.labels, scope, file if scope else "")
            examples.append(make((name, path, split, labels, fields, group, file, line)))
    return examples, without_row, unlisted


def _refuse_shared_split(unlabelled: str, splits: Collection[str]) -> None:
    if unlabelled in splits:
        other = "unlabelled" if "predict" in splits else "predict"
        raise SourceError.of(
            "bad setting",
            "dataset.toml",
            f"`unlabelled` names the split {unlabelled}, which has labelled images",
            f"Give them a split of their own {setting('unlabelled', other, 'splits')}",
        )


def _complete(examples: list[PlannedImage], settings: Settings) -> dict[str, type[Value]]:
    """Types the kept cells and finds the groups, in place. Returns the types."""
    keep, group_by = settings.labels.keep, settings.splits.group_by
    if settings.labels.threshold is not None and "label_scores" in keep:
        cause = "`keep` names label_scores, and `threshold` gives the record a field of that name"
        raise SourceError.of(
            "bad setting", "dataset.toml", cause, "Rename the column in the table."
        )
    if examples and (keep or isinstance(group_by, str)):
        lacking = next((e for e in examples if len(e.fields) != len(keep)), None)
        if lacking or (isinstance(group_by, str) and not any(e.group for e in examples)):
            raise SourceError.of(
                "bad setting",
                (lacking or examples[0]).origin,
                "`keep` and `group_by` name columns, and these labels have no cells in them",
                "Use a table, or group by file name: group_by = { pattern = '^([^_]+)_' }",
            )
    kinds = kept_columns.types(keep, {tuple(map(str, e.fields)) for e in examples} if keep else ())
    if keep:
        for place, example in enumerate(examples):
            typed = kept_columns.convert(tuple(map(str, example.fields)), kinds.values())
            if settings.labels.keep_quoted:
                typed = tuple(map(kept_columns.unquoted, typed))
            examples[place] = example._replace(fields=typed)
    if isinstance(group_by, GroupPattern):
        search = re.compile(group_by.pattern).search
        for place, example in enumerate(examples):
            if not (match := search(example.filename)):
                raise SourceError.of(
                    "bad setting",
                    example.filename,
                    "the pattern of `group_by` is not found in this filename",
                    "Correct the pattern, so that every image has a group.",
                )
            examples[place] = example._replace(group="/".join(match.groups("")) or match[0])
    return kinds
