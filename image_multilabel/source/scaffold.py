"""Writes the dataset.toml and the subclass that `tfds build DIR` needs."""

import shlex
from pathlib import Path

import tomlkit
from etils import epath
from tomlkit.items import Item

from image_multilabel.settings import FILE_NAME, Settings
from image_multilabel.source.plan import Plan

SUBCLASS = '''\
import image_multilabel


class Builder(image_multilabel.Builder):
    """Builds the dataset that dataset.toml, in this folder, describes."""
'''
"""The text of the Python file that `write` puts beside dataset.toml."""

_WHY_SIZE = "Batches need images of one size."
_LONGEST_LIST_ON_ONE_LINE = 88


def settings_text(settings: Settings, plan: Plan) -> str:
    """A dataset.toml that pins the classes that were found, with hints at common settings."""
    images = tomlkit.table()
    if size := settings.images.size:
        images["size"] = _with_comment(size[0], _WHY_SIZE)
    else:
        images.add(tomlkit.comment(f"size = 224  # {_WHY_SIZE}"))

    labels = tomlkit.table()
    labels.add(tomlkit.comment("Fixes the order of the label vector. Add new classes at the end."))
    classes = tomlkit.item(list(plan.class_names))
    labels["classes"] = classes.multiline(len(classes.as_string()) > _LONGEST_LIST_ON_ONE_LINE)

    splits = tomlkit.table()
    if settings.splits.fractions:
        fractions = tomlkit.inline_table()
        fractions.update(settings.splits.fractions)
        splits["fractions"] = fractions
    else:
        splits.add(tomlkit.comment("fractions = { train = 0.8, validation = 0.2 }"))

    document = tomlkit.document()
    document["name"] = settings.name
    document["version"] = _with_comment(
        str(settings.version), "Raise the first number when images, labels or settings change."
    )
    document.add(
        tomlkit.comment('on_error = "skip"  # Leave out bad rows and images, and record why.')
    )
    document.update(images=images, labels=labels, splits=splits)
    return tomlkit.dumps(document)


def _with_comment(value: str | int, comment: str) -> Item:
    item = tomlkit.item(value).comment(comment)
    item.trivia.comment_ws = "  "
    return item


def write(folder: epath.Path, file: epath.Path, settings: Settings, plan: Plan) -> dict[Path, bool]:
    """Writes the files that do not exist yet. Returns, for each path, whether it was written."""
    files = {Path(file): settings_text(settings, plan)}
    if file.name == FILE_NAME:  # The subclass finds no other.
        files[_subclass_path(folder, settings)] = SUBCLASS
    written = {}
    for path, content in files.items():
        try:
            with path.open("x", encoding="utf-8") as new_file:
                new_file.write(content)
        except FileExistsError:
            written[path] = False
        else:
            written[path] = True
    return written


def build_command(typed_path: str, folder: epath.Path, file: epath.Path, settings: Settings) -> str:
    if file.name != FILE_NAME:
        return f"image-multilabel build {shlex.quote(typed_path)}"
    if Path(typed_path).is_file():
        typed_path = str(Path(typed_path).parent)
    script = _subclass_path(folder, settings)
    found_by_folder = script.name == f"{folder.name}_dataset_builder.py"
    target = typed_path if found_by_folder else str(Path(typed_path, script.name))
    return f"tfds build {shlex.quote(target)}"


def _subclass_path(folder: epath.Path, settings: Settings) -> Path:
    # TFDS looks for the folder's name, and imports it: to Python, a dot would mean a package.
    usable = "." not in folder.name and Path(folder).resolve().name == folder.name
    return Path(folder, f"{folder.name if usable else settings.name}_dataset_builder.py")
