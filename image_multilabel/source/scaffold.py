"""Writes the dataset.toml and the subclass that `tfds build DIR` needs."""

import shlex
from pathlib import Path

from etils import epath

from image_multilabel.settings import FILE_NAME, Settings, toml_value
from image_multilabel.source.plan import Plan

_SUBCLASS = '''\
import image_multilabel


class Builder(image_multilabel.Builder):
    """Builds the dataset that dataset.toml, in this folder, describes."""
'''


def settings_text(settings: Settings, plan: Plan) -> str:
    size, fractions = settings.images.size, settings.splits.fractions
    shares = ", ".join(f"{split} = {fraction}" for split, fraction in fractions.items())
    classes = toml_value(plan.class_names)
    if len(classes) > 88:
        classes = "[\n" + "".join(f"    {toml_value(name)},\n" for name in plan.class_names) + "]"
    return f"""\
name = {toml_value(settings.name)}
version = "{settings.version}"  # Raise the first number when images, labels or settings change.
# on_error = "skip"  # Leave out bad rows and images, and record why.

[images]
{f"size = {size[0]}" if size else "# size = 224"}  # Batches need images of one size.

[labels]
# Fixes the order of the label vector. Add new classes at the end.
classes = {classes}

[splits]
{f"fractions = {{ {shares} }}" if shares else "# fractions = { train = 0.8, validation = 0.2 }"}
"""


def write(folder: epath.Path, file: epath.Path, settings: Settings, plan: Plan) -> dict[Path, bool]:
    """Each file, and whether it was written. One that exists is left alone."""
    files = {Path(file): settings_text(settings, plan)}
    if file.name == FILE_NAME:  # The subclass finds no other.
        files[_subclass_path(folder, settings)] = _SUBCLASS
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
