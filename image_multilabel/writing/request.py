"""What a build was asked to do."""

from dataclasses import dataclass
from typing import Any

from etils import epath

from image_multilabel.settings import Source


@dataclass(frozen=True)
class Request:
    source: Source
    data_dir: epath.Path
    download_dir: epath.Path
    config: Any
    """TFDS's DownloadConfig."""
    file_format: str | None
    workers: int | None

    @property
    def target(self) -> epath.Path:
        return self.data_dir / self.source.settings.name / self.source.settings.version

    @property
    def cap(self) -> int | None:
        cap: int | None = self.config.max_examples_per_split
        return cap

    @property
    def on_beam(self) -> bool:
        return bool(self.config.beam_options or self.config.beam_runner)
