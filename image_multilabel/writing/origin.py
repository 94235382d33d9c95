"""Which source a builder builds, whichever way it was reached."""

import inspect
from pathlib import Path

from etils import epath

from image_multilabel import settings, storage
from image_multilabel.problems import SourceError, quote
from image_multilabel.settings import Source


def folder_of_subclass(builder_class: type) -> Path | None:
    """The folder of its module, if a dataset.toml lies there."""
    try:
        folder = Path(inspect.getfile(builder_class)).absolute().parent
    except (TypeError, OSError):  # Defined in a notebook.
        return None
    return folder if (folder / settings.FILE_NAME).exists() else None


def from_manual_dir(folder: epath.Path, name: str, version: str) -> Source:
    """TFDS has fixed the name and the version before it tells us the folder."""
    source = settings.load(folder, defaults={"name": name, "version": version})
    if source.settings.full_name != f"{name}:{version}":
        raise SourceError.of(
            "bad setting",
            folder / settings.FILE_NAME,
            f"it says {source.settings.full_name}, but --manual_dir builds {name}:{version}",
            f"Run: tfds build image_multilabel/source={folder} --imports image_multilabel",
        )
    return source


def nothing_to_build(manual_dir: storage.PathLike | None) -> SourceError:
    if manual_dir:
        return SourceError.of(
            "bad path",
            manual_dir,
            "this folder is missing or empty",
            "Give the folder of your images.",
        )
    return SourceError.of(
        "bad path",
        "image_multilabel",
        "no source folder was given, and nothing is built under this name and version",
        "Give one: Builder(source=DIR), or tfds build image_multilabel --manual_dir DIR",
    )


def other_version(source: Source, requested: str) -> SourceError:
    return SourceError.of(
        "bad setting",
        source.folder / settings.FILE_NAME,
        f"it describes version {source.settings.version}, and {quote(requested)} was asked for",
        "Only that version can be built from this source. Change `version`, or ask for that one.",
    )
