"""What writing a version and confirming one both work with."""

from dataclasses import dataclass
from typing import Any

from etils import epath

from image_multilabel import console
from image_multilabel.building import (
    generation,
    image_cache,
)
from image_multilabel.building.generation import Generated
from image_multilabel.building.planning import plan_build
from image_multilabel.building.planning.plan_build import PlannedBuild
from image_multilabel.building.request import BuildRequest
from image_multilabel.building.resume import PieceFolder
from image_multilabel.building.subclass import hooks
from image_multilabel.building.workers.runners import Runner
from image_multilabel.format import metadata
from image_multilabel.images.normalize import codec_versions
from image_multilabel.problems import count
from image_multilabel.versions.location import Location


@dataclass(frozen=True)
class BuildContext:
    builder: Any
    request: BuildRequest
    hooks: hooks.Hooks
    scratch: epath.Path
    runner: Runner

    def generate(
        self, planned: PlannedBuild, pieces: PieceFolder, earlier: list[Location], cap: int | None
    ) -> Generated:
        """Runs the builder's methods. Finished images come from `pieces` and from `earlier`."""
        cache, warnings = image_cache.gather(
            self.record_settings(planned), pieces.inherited, earlier
        )
        console.warn_all(warnings)
        generated = generation.generate(
            self.builder,
            plan_build.hashed(planned, self.runner) if cache else planned,
            self.hooks,
            self.runner,
            self.scratch,
            new_piece=pieces.new_piece,
            download_manager=self.builder._download_manager(
                self.request.download_dir, self.request.options
            ),
            cache=cache,
            cap=cap,
        )
        pieces.drop_inherited()
        for origin, images in generated.reused.items():
            if origin == image_cache.STOPPED_BUILD:
                console.tell(f"Resumed {count(images, 'image')} from {origin}, in {pieces.path}")
            else:
                console.tell(f"Took {count(images, 'image')} from {origin} without decoding.")
        for origin, images in generated.damaged.items():
            console.warn(f"{count(images, 'image')} from {origin} had to be redone, being damaged.")
        return generated

    def record_settings(self, planned: PlannedBuild) -> dict[str, Any]:
        """The settings that the fingerprint covers, without the features that a subclass adds."""
        images = planned.source.settings.images.effective()
        return metadata.record_settings(images, planned.schema, self.hooks.digest, {})

    def recipe_id(self, planned: PlannedBuild) -> str:
        return image_cache.recipe_id(self.record_settings(planned), codec_versions())
