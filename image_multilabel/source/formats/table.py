"""Tables: finds those that label the images, and passes over the others."""

import re

from image_multilabel.problems import Problem, SourceError, listing, quote
from image_multilabel.settings import toml_value
from image_multilabel.source.files.image_files import without_ending
from image_multilabel.source.files.text import IMAGE_NAME
from image_multilabel.source.files.tree import ending
from image_multilabel.source.labelling import Context, LabelFile, Labelling, LabelsRead, setting
from image_multilabel.source.tables import files as table_files
from image_multilabel.source.tables import reading, roles, typed, vocabulary
from image_multilabel.source.tables.table import Column, Table

_LABEL_TABLE = re.compile(r"(labels?|annotations|train)\.(csv|tsv|xlsx|jsonl|parquet)$", re.I)
_CLASS_LIST = re.compile(r"(^|/)(classes|class_?names|label_?map|categories|names)\.\w+$", re.I)


NAME = "table"


def detect(files: list[LabelFile], context: Context) -> list[LabelFile]:
    tables = [file for file in files if file.named or ending(file.name) in table_files.READERS]
    if not context.detecting:
        return tables
    return [file for file in tables if not _describes_one_image(file.name, context)]


def _describes_one_image(name: str, context: Context) -> bool:
    """A caption or a list of boxes. But labels.txt is not about labels.png."""
    meant_for_all = re.search(r"(^|/)(labels?|annotations?|train|val|test)\.\w+$", name, re.I)
    return ending(name) in ("txt", "json") and not meant_for_all and context.is_sidecar(name)


def read(files: list[LabelFile], context: Context) -> LabelsRead:
    used, warnings = [], []
    found: list[tuple[Table, Column]] = []
    unmatched: list[Table] = []
    for file in files:
        tables = _tables_in(file, context)
        matched = [(t, column) for t in tables if (column := _images_of(t, file, context))]
        if matched:
            used.append(file)
        elif not context.detecting:
            raise _names_no_image(tables[0], context) if tables else _holds_no_table(file)
        elif not tables and _LABEL_TABLE.search(file.name):
            raise _holds_no_table(file)
        found += matched
        unmatched += [table for table in tables if all(table is not other for other, _ in matched)]
    for table in unmatched:
        _refuse_missing_join(found, table, context)
        if context.detecting and _looks_like_labels(table, only_hope=not found):
            raise _names_no_image(table, context)
        if vocabulary.names_split_table(table.file):
            cause = "it seems to give splits, but names no image, and is not used"
            remedy = "To use them, write each image's name beside train, validation or test."
            warnings.append(Problem("unused splits", table.file, None, cause, remedy))
    return LabelsRead(_read_all(found, context), used, tuple(warnings))


def read_frame(frame: object, context: Context) -> LabelsRead:
    table = typed.from_frame(frame)
    if not table.lines or not table.columns:
        raise SourceError.of("no labels", "table", "the DataFrame is empty", "Give it rows.")
    if column := roles.image_column(table, context):
        return LabelsRead(_read_all([(table, column)], context), [])
    raise _names_no_image(table, context)


def _tables_in(file: LabelFile, context: Context) -> list[Table]:
    folder = file.name.rpartition("/")[0]

    def is_key(cell: str) -> bool:
        if not cell or len(cell) > 4096:
            return False
        # A name that fits no image still marks its row as data, unless it runs on into other cells.
        looks_right = without_ending(cell) != cell and not re.search(r"[,;|\t]", cell)
        return looks_right or bool(context.images.find(cell, folder))

    try:
        return table_files.read(file, is_key, context.settings.labels.encoding)
    except SourceError:
        if context.detecting and ending(file.name) == "txt" and not _mentions_images(file, context):
            return []
        raise


def _mentions_images(file: LabelFile, context: Context) -> bool:
    lines = file.head().decode(errors="ignore").replace("\0", "").splitlines()
    first_cells = [re.split(r"[\s,;|]", line.strip())[0] for line in lines if line.strip()]
    naming = [c for c in first_cells if IMAGE_NAME.search(c) or context.images.find(c)]
    return 2 * len(naming) >= len(first_cells) > 0


def _images_of(table: Table, file: LabelFile, context: Context) -> Column | None:
    column = roles.image_column(table, context)
    if not column or not context.detecting or _has_file_names(column):
        return column
    if _CLASS_LIST.search(file.name) and not vocabulary.is_key_header(column.name):
        return None  # "0,cat" is no row for 0.jpg.
    if ending(file.name) == "txt":  # Prose, in which a word or a number may be an image's name.
        cells = [cell for cell in column.values[:200] if context.images.find(cell)]
        return column if 2 * len(cells) >= min(len(table.lines), 200) or len(cells) > 20 else None
    return column


def _read_all(found: list[tuple[Table, Column]], context: Context) -> list[Labelling]:
    settings = context.settings.labels
    named = [settings.join.on] if settings.join else settings.columns or [settings.tags_column]
    wanted = list(filter(None, named))
    # A competition's test.csv has every column but the labels.
    has_labels = [not wanted or any(map(table.find, wanted)) for table, _ in found]
    files = {table.file for table, _ in found}
    tables = [
        _assign(table, images, files, context)
        if labelled or not any(has_labels)
        else reading.Columns(table, images, roles.split_column(table, context))
        for (table, images), labelled in zip(found, has_labels, strict=True)
    ]
    if context.detecting:
        _refuse_different_subjects(tables)
    return reading.read_all(tables, context)


def _assign(table: Table, images: Column, files: set[str], context: Context) -> reading.Columns:
    """Beside other `files`, a table whose labels are unclear may be one to leave out."""
    try:
        return reading.assign(table, images, context)
    except SourceError as error:
        others = sorted(files - {table.file})
        has_labels = any(map(_could_be_labels, table.columns))
        if has_labels or not others or error.problems[0].kind != "ambiguous labels":
            raise
        way_out = f"  If it has no labels, list the tables that do {setting('files', others)}"
        raise SourceError(p._replace(remedy=p.remedy + way_out) for p in error.problems) from None


def _refuse_missing_join(found: list[tuple[Table, Column]], other: Table, context: Context) -> None:
    """The ids in a table of photos are no classes, if `other` gives labels to those ids."""
    settings = context.settings.labels
    if settings.join or settings.columns or settings.tags_column or not other.has_header:
        return
    for table, images in found:
        if any(_could_be_labels(column) for column in table.columns if column is not images):
            continue
        for key in (column for column in table.columns if column is not images and column.name):
            twin = other.find(key.name)
            shared = twin and not set(twin.values).isdisjoint(key.values)
            if shared and any(_could_be_labels(c) for c in other.columns if c is not twin):
                join = f"join = {{ file = {toml_value(other.file)}, on = {toml_value(key.name)} }}"
                raise SourceError.of(
                    "ambiguous labels",
                    table.file,
                    f"{quote(key.name)} may be the label, or lead to the labels in {other.file}",
                    f"For those, write {join}, and otherwise {setting('tags_column', key.name)}",
                )


def _refuse_different_subjects(tables: list[reading.Columns]) -> None:
    """Tables that were only found must be about the same thing to make one dataset."""
    names = {one.table.file: [c.name for c in one.labels.columns] for one in tables if one.labels}

    def subjects(file: str) -> set[str]:
        return {"" if vocabulary.names_labels(name) else name for name in names[file]}

    likeliest = max(
        names, key=lambda f: (len(names[f]), "train" in f.lower(), "" in subjects(f)), default=""
    )
    if rivals := [file for file in names if subjects(file).isdisjoint(subjects(likeliest))]:
        rest = [one.table.file for one in tables if one.table.file not in rivals]
        raise SourceError.of(
            "ambiguous labels",
            rivals[0],
            f"its labels would be {listing(names[rivals[0]])}, and those of {likeliest} are "
            f"{listing(names[likeliest])}",
            f"List the tables to use {setting('files', rest)}",
        )


def _looks_like_labels(table: Table, only_hope: bool) -> bool:
    images = roles.likely_image_column(table)
    others = [column for column in table.columns if column is not images]
    if not others:
        return False
    if images and _has_file_names(images):
        return only_hope or not table.has_header or any(map(_could_be_labels, others))
    if ending(table.file) in ("txt", "json") or _CLASS_LIST.search(table.file):
        return False
    if images and vocabulary.is_key_header(images.name) and vocabulary.names_images(images.name):
        return only_hope or any(map(_could_be_labels, others))
    named_so = vocabulary.names_labels(table.file) or "train" in table.file.lower()
    return only_hope and (named_so or any(map(_could_be_labels, others)))


def _could_be_labels(column: Column) -> bool:
    cells = list(filter(None, column.values[:10]))
    return vocabulary.names_labels(column.name) or (
        bool(cells) and all(map(vocabulary.meaning, cells))
    )


def _has_file_names(column: Column) -> bool:
    cells = column.values[:200]
    return 2 * sum(without_ending(cell) != cell for cell in cells) > len(cells)


def _names_no_image(table: Table, context: Context) -> SourceError:
    name = context.settings.labels.image_column
    column = table.column(name, "image_column") if name else roles.likely_image_column(table)
    cell = next(iter(column or table.columns[0]))
    similar = context.images.namesake(cell) or context.images.names[0]
    by_folder = ", or for class folders write there: pattern = '([^/]+)/[^/]+$'"
    return SourceError.of(
        "missing image",
        table.file,
        f"no cell of this table names an image: it has {quote(cell)}, "
        f"and the images have names like {quote(similar)}",
        "Correct the names or `images.paths`. If the labels are elsewhere, name their table in "
        f"`files` under [labels]{by_folder if len(context.images.folders) > 1 else '.'}",
        table.lines[0],
    )


def _holds_no_table(file: LabelFile) -> SourceError:
    return SourceError.of(
        "bad label file",
        file.name,
        "it holds no rows in a known format",
        "Use CSV, TSV, text, xlsx, Parquet, JSON Lines, or COCO's or Label Studio's JSON.",
    )
