"""What a build was asked to do."""

from dataclasses import dataclass
from typing import Any

from etils import epath

from image_multilabel.settings import Source
from image_multilabel.versions.location import Location


@dataclass(frozen=True)
class BuildRequest:
    source: Source
    location: Location
    download_dir: epath.Path
    options: Any
    """TFDS's DownloadConfig."""
    file_format: str | None
    workers: int | None

    @property
    def cap(self) -> int | None:
        """The `--max_examples_per_split` of a trial build."""
        cap: int | None = self.options.max_examples_per_split
        return cap

    @property
    def overwrites(self) -> bool:
        return bool(self.options.download_mode.overwrite_dataset)

    @property
    def updates_metadata(self) -> bool:
        return bool(self.options.download_mode.name == "UPDATE_DATASET_INFO")

    @property
    def on_beam(self) -> bool:
        return bool(self.options.beam_options or self.options.beam_runner)
