"""A GeneratorBasedBuilder whose name, configs, version and features come from its source."""

import functools
import tempfile
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from image_multilabel.problems import SourceError
from image_multilabel.versions import location, stored
from image_multilabel.versions.location import Location
from image_multilabel.versions.stored import Stored

classproperty = tfds.core.utils.classproperty

_CACHED_BY_TFDS = ("info", "canonical_version", "supported_versions", "versions", "_example_specs")
_SET_BY_TFDS = ("_builder_config", "_data_dir", "_data_dir_root", "_original_state", "_version")


class ReopenableBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """TFDS fixes name, configs, version and info in its constructor, so `_open` runs it again."""

    name: str
    _damage: SourceError | None = None
    """Why TFDS cannot read the stored info. Such a version can be overwritten, but not loaded."""

    def __init_subclass__(cls, skip_registration: bool = False, **options: Any) -> None:
        module = cls.__module__
        if (
            cls.__name__ == "Builder"
            and "." not in module
            and not module.endswith("_dataset_builder")
        ):
            # In a notebook or a script TFDS finds no name for it. Its source has one.
            cls.name, skip_registration = vars(cls).get("name", "builder"), "name" not in vars(cls)
        super().__init_subclass__(skip_registration=skip_registration, **options)

    def _open(self, place: Location, configs: list[Any]) -> None:
        """Makes this the builder of the version at `place`, with its info if it is built."""
        for cached in _CACHED_BY_TFDS:
            self.__dict__.pop(cached, None)
        config = next((one for one in configs if one.name == place.config), None)
        if place.config and not config:  # It was built, and dataset.toml no longer has it.
            configs = [*configs, config := tfds.core.BuilderConfig(name=place.config)]
        self.name, self.VERSION = place.name, tfds.core.Version(place.version)
        self.__dict__["BUILDER_CONFIGS"] = configs if config else []
        self.__module__ = "image_multilabel"  # It is stored, and a subclass's is a folder's name.
        self._damage = None
        try:
            super().__init__(data_dir=place.data_dir, config=config)
        except Exception:  # TFDS passes on whatever its parsers raise.
            self._damage = _damage_of(place)
            if not self._damage:
                raise
            self.__dict__.pop("info", None)
            super().__init__(data_dir=place.data_dir, config=config)
        if stored.is_ours(place.path) and not self.is_prepared():
            self._damage = _damage_of(place)

    def as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        """TFDS's `as_dataset`. Raises SourceError if the stored info is damaged."""
        self._refuse_damage()
        return super().as_dataset(*args, **kwargs)

    def as_data_source(self, *args: Any, **kwargs: Any) -> Any:
        """TFDS's `as_data_source`. Raises SourceError if the stored info is damaged."""
        self._refuse_damage()
        return super().as_data_source(*args, **kwargs)

    def _attributes_not_of_tfds(self) -> dict[str, Any]:
        """The instance's attributes, without those that `_open` sets."""
        known = {*dir(ReopenableBuilder), *_SET_BY_TFDS, "name"}
        return {name: value for name, value in vars(self).items() if name not in known}

    def _refuse_damage(self) -> None:
        if self._damage:
            raise self._damage

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        """TFDS would look it up in a list that it keeps for the class."""
        return builder_config

    @functools.cached_property
    def info(self) -> Any:
        """TFDS's own cache cannot be cleared for one builder, and keeps every builder alive."""
        info = self._info()
        if not (self.data_path / location.INFO).exists():
            # TFDS would make a temporary folder, leave it, and perhaps look in its public bucket.
            info.initialize_from_bucket = lambda: None
        if self._damage:
            info.read_from_directory = lambda _: None
        return info

    def is_prepared(self) -> bool:
        return location.is_built(self.data_path)

    def _download_manager(self, download_dir: Any, options: Any) -> Any:
        """TFDS's checksums would be written beside the builder's module; ours go in the source."""
        options = options or tfds.download.DownloadConfig()
        return self._make_download_manager(download_dir, options.replace(register_checksums=False))

    def _manual_dir(self, download_dir: Any, options: Any) -> epath.Path | None:
        downloads = download_dir or self.data_dir_root / "downloads"
        options = options.replace(manual_dir=options.manual_dir or epath.Path(downloads) / "manual")
        # TFDS makes its download folder at once, and the data_dir may be read-only.
        with tempfile.TemporaryDirectory() as unused:
            try:
                return epath.Path(self._download_manager(unused, options).manual_dir)
            except AssertionError:  # It is missing or empty.
                return None


def _damage_of(place: Location) -> SourceError | None:
    try:
        Stored(place).check_description()
    except SourceError as error:
        return error
    return None
