"""Finds where a source keeps its labels, and has the right format read them."""

import re
from dataclasses import replace

from image_multilabel.problems import SourceError, listing, quote, suggest
from image_multilabel.settings import LabelSettings
from image_multilabel.source import formats
from image_multilabel.source.files.tree import (
    IMAGE_ENDINGS,
    USUAL_IMAGE_SUFFIXES,
    Files,
    Tree,
    ending,
)
from image_multilabel.source.formats import folders, pattern, refused, table
from image_multilabel.source.labelling import Context, LabelFile, LabelsRead, named_file
from image_multilabel.source.tables.read import files as table_files

_NEVER_LABELS = re.compile(
    r"submission[^/]*$|(^|/)(readme|licen[cs]e|copying|requirements|changelog|citation)[^/]*$"
    r"|-\d+\.\d+\.\d+\.tsv$",  # Our checksum files.
    re.IGNORECASE,
)
_TABLE_KEYS = ("image_column", "columns", "tags_column", "value_column", "join", "keep")


def read_rename(settings: LabelSettings, tree: Tree) -> tuple[dict[str, str], Files]:
    """The new name of each label in `labels.rename`, and the file that gave them, if any."""
    if not isinstance(settings.rename, str):
        return dict(settings.rename), {}
    file = named_file(tree, settings.rename, "rename")
    return _read_rename_table(file, settings.encoding), {file.name: file.path}


def read(context: Context, frame: object, rename_files: Files) -> LabelsRead:
    """Reads the labels from the DataFrame, the pattern, label files or class folders."""
    settings = context.settings.labels
    if frame is None and settings.pattern is not None:
        return LabelsRead([pattern.read(settings.pattern, context)], _as_label_files(rename_files))
    helpers = dict(rename_files)
    if settings.join:
        joined = named_file(context.tree, settings.join.file, "join.file")
        helpers[joined.name] = joined.path
    found = LabelsRead.combined(
        LabelsRead([], _as_label_files(helpers)),
        _read_files(_candidates(context, helpers), context)
        if frame is None
        else table.read_frame(frame, context),
    )
    labellings = found.labellings
    if any(labelling.has_labels for labelling in labellings):
        return found
    wanted = [key for key in _TABLE_KEYS if getattr(settings, key)]
    if wanted or settings.files or frame is not None:
        raise SourceError.of(
            "no labels",
            labellings[0].file if labellings else "dataset.toml",
            "no table was found with a column that names the images and others that hold labels",
            "Under [labels], name it in `files`, and its labels in `columns` or `tags_column`.",
        )
    by_folder = folders.read(context)
    unread = [name for name in context.tree.select(".") if ending(name) in ("xml", "json", "txt")]
    used = {file.name for file in found.files}
    if unread := sorted(n for n in unread if n not in used and not _NEVER_LABELS.search(n)):
        finding = (
            f"{by_folder.finding}; files in which no labels were recognised: {listing(unread, 3)}"
        )
        by_folder = replace(by_folder, finding=finding)
    return found._replace(labellings=[by_folder, *labellings])


def _as_label_files(files: Files) -> list[LabelFile]:
    return [LabelFile(name, path) for name, path in files.items()]


def _candidates(context: Context, helpers: Files) -> list[LabelFile]:
    """The files that may hold labels. `helpers` are those for `rename` and `join`."""
    settings = context.settings.labels
    if settings.files:
        named: dict[str, LabelFile] = {}
        for glob in settings.files:
            found = context.tree.require(glob, "labels.files")
            alone = len(found) == 1
            for name in found if alone else _without_images(found, context):
                if alone or (name not in helpers and name not in named):
                    named[name] = LabelFile(name, found[name], settings.encoding, alone)
        return list(named.values())
    files = context.tree.select(".")
    return [
        LabelFile(name, files[name], settings.encoding)
        for name in _without_images(files, context)
        if name not in helpers and (not _NEVER_LABELS.search(name) or context.is_sidecar(name))
    ]


def _without_images(files: Files, context: Context) -> list[str]:
    others = (name for name in files if not name.endswith(USUAL_IMAGE_SUFFIXES))
    names = sorted(name for name in others if ending(name) not in IMAGE_ENDINGS)
    return [name for name in names if not context.is_image(name)]


def _chosen_formats(layout: str | None) -> list[formats.Format]:
    names = [*(one.NAME for one in formats.FORMATS if one is not refused), folders.NAME]
    if layout and layout not in names:
        cause = f"`labels.layout` is {quote(layout)}, which is no known layout"
        raise SourceError.of("bad setting", "dataset.toml", cause, suggest(layout, names))
    return [one for one in formats.FORMATS if layout in (None, one.NAME)]


def _read_files(files: list[LabelFile], context: Context) -> LabelsRead:
    parts = []
    for label_format in _chosen_formats(context.settings.labels.layout):
        if own := label_format.detect(files, context):
            taken = set(own)
            files = [file for file in files if file not in taken]
            parts.append(label_format.read(own, context))
    found = LabelsRead.combined(*parts)
    refused.raise_if_alone(found, context)
    return found


def _read_rename_table(file: LabelFile, encoding: str | None) -> dict[str, str]:
    # Any cell counts as a key: a header read as a row only renames a label that is never met.
    names = table_files.read_one(replace(file, encoding=encoding), bool)
    if len(names.columns) != 2 or names.misfits:
        raise SourceError.of(
            "bad label file",
            file.name,
            "a table for `rename` has two cells in each row: a label and its new name",
            "Remove other columns, and put quotes round a name that holds the separator.",
            names.lines[min(names.misfits, default=0)],
        )
    rename: dict[str, str] = {}
    for line, old, new in zip(names.lines, *names.columns, strict=True):
        if not new or rename.setdefault(old, new) != new:
            cause = f"{quote(old)} is given {'a second' if new else 'no'} new name"
            raise SourceError.of("bad label file", file.name, cause, "Give it one.", line)
    return rename
