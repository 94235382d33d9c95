"""dataset.toml, as frozen and validated Settings."""

import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

import pydantic
import tomlkit
from etils import epath
from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from image_multilabel import limits, storage
from image_multilabel.problems import NotFoundError, Problem, SourceError, quote, suggest

FILE_NAME = "dataset.toml"
NAME = re.compile(r"[a-z][a-z0-9_]*")
VERSION = re.compile(r"(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)")
CONFIG_NAME = re.compile(
    r"(?!incomplete\.|replaced\.|[\d.]+\.\d+$)[a-zA-Z0-9][\w.-]{0,99}", re.ASCII
)
SPLIT_SYNONYMS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}

# tomllib takes quadratic time and memory for a key of many parts.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+[\w"'-]++[ \t]*+){{{limits.SETTINGS_DEPTH}}}""")

Meaning = Literal["positive", "negative", "unknown"]


def split_name(text: str) -> str:
    """The name that TFDS will know a split by. Raises ValueError if it cannot be one."""
    name = text.strip().lower().replace(" ", "_")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or name == "all":
        raise ValueError('a split is named with letters, digits, _ and -, and not "all"')
    return SPLIT_SYNONYMS.get(name, name)


def _clean_text(text: Any) -> Any:
    if type(text) is int:
        return str(text)
    return unicodedata.normalize("NFC", text).strip() if isinstance(text, str) else text


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _one_or_several(names: Any) -> Any:
    is_short_list = isinstance(names, list | tuple) and len(names) < 2
    return next(iter(names), None) if is_short_list else names


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{quote(name)} is listed twice")
        seen.add(name)
    return names


def _config_name(name: str) -> str:
    if not CONFIG_NAME.fullmatch(name):
        raise ValueError('a config is named with letters, digits, _, - and ., such as "224px"')
    return name


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return pattern


_Text = Annotated[str, BeforeValidator(_clean_text)]
_Name = Annotated[_Text, Field(min_length=1)]
_Names = Annotated[tuple[_Name, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
_Paths = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_as_list)]
_Regex = Annotated[str, AfterValidator(_compiles)]
_Split = Annotated[str, AfterValidator(split_name)]
_Side = Annotated[StrictInt, Field(ge=1, le=limits.IMAGE_SIDE)]


class _Section(pydantic.BaseModel, frozen=True, extra="forbid", defer_build=True):
    pass


class ImageSettings(_Section, frozen=True):
    paths: Annotated[_Paths, Field(min_length=1)] = (".",)
    size: tuple[_Side, _Side] | None = None
    fit: Literal["stretch", "crop", "pad", "inside"] = "stretch"
    channels: Literal[1, 3] = 3
    format: Literal["auto", "jpeg", "png", "raw"] = "auto"
    quality: Annotated[StrictInt, Field(ge=1, le=100)] = 90
    background: tuple[int, int, int] = (255, 255, 255)
    max_value: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 65535.0

    @pydantic.field_validator("size", mode="before")
    @classmethod
    def _height_and_width(cls, size: Any) -> Any:
        if not isinstance(size, int | list | tuple | None):
            raise ValueError("it is a whole number, or [height, width]")
        return (size, size) if isinstance(size, int) else size

    @pydantic.field_validator("size")
    @classmethod
    def _within_limit(cls, size: tuple[int, int] | None) -> tuple[int, int] | None:
        if size and math.prod(size) > limits.IMAGE_PIXELS:
            raise ValueError(f"the limit is {limits.IMAGE_PIXELS:,} pixels")
        return size

    @pydantic.field_validator("background", mode="before")
    @classmethod
    def _colour(cls, colour: Any) -> Any:
        if isinstance(colour, str):
            return ImageColor.getrgb(colour)[:3]
        if isinstance(colour, list | tuple) and all(level in range(256) for level in colour):
            return colour
        raise ValueError('it is a colour such as "white", "#808080" or [128, 128, 128]')

    def effective(self) -> dict[str, Any]:
        """The settings that change stored pixels, as JSON values. They are in the fingerprint.

        A key that is added here must be left out at its default, or every fingerprint changes.
        """
        keys = {"size", "channels", "format", "background", "max_value"}
        if self.size is not None:
            keys.add("fit")
        if self.format not in ("png", "raw"):
            keys.add("quality")
        return self.model_dump(mode="json", include=keys)


class Join(_Section, frozen=True):
    file: str
    on: _Name


class LabelSettings(_Section, frozen=True):
    layout: _Name | None = None
    files: _Paths = ()
    image_column: _Text | None = None
    columns: _Names = ()
    tags_column: Annotated[_Name | _Names | None, BeforeValidator(_one_or_several)] = None
    separator: str | None = None
    value_column: _Name | None = None
    threshold: Annotated[float, Field(allow_inf_nan=False, strict=True)] | None = None
    pattern: _Regex | None = None
    join: Join | None = None
    classes: Annotated[_Names, Field(max_length=limits.CLASSES)] = ()
    rename: dict[_Text, _Name] | str = {}
    no_label: _Names = ()
    values: dict[_Text, Meaning] = {}
    single: pydantic.StrictBool = False
    keep: _Names = ()
    keep_quoted: pydantic.StrictBool = False
    encoding: str | None = None

    @property
    def tags_columns(self) -> tuple[str, ...]:
        """`tags_column`, whether it is one name or several."""
        return tuple(_as_list(self.tags_column or ()))

    @pydantic.field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('it is an encoding such as "utf-8" or "cp1251"') from None
        return encoding

    @pydantic.model_validator(mode="after")
    def _one_layout(self) -> Self:
        rivals = {
            "columns": ["tags_column", "value_column"],
            "pattern": ["files", "image_column", "columns", "tags_column", "value_column", "join"],
        }
        for key, others in rivals.items():
            for other in others:
                if getattr(self, key) and getattr(self, other):
                    raise ValueError(f"`{key}` and `{other}` cannot be used together")
        return self


class GroupPattern(_Section, frozen=True):
    pattern: _Regex


class SplitSettings(_Section, frozen=True):
    fractions: dict[_Split, Annotated[float, Field(gt=0, le=1)]] = {}
    group_by: GroupPattern | _Name | None = None
    column: _Name | None = None
    unlabelled: _Split | None = None
    seed: StrictInt = 0

    @pydantic.field_validator("fractions")
    @classmethod
    def _add_up_to_one(cls, fractions: dict[str, float]) -> dict[str, float]:
        total = math.fsum(fractions.values())
        if fractions and "train" not in fractions and total < 0.999:
            return {"train": round(1 - total, 9), **fractions}
        if fractions and abs(total - 1) > 0.011:
            raise ValueError(f"they add up to {total:g}, and must add up to 1")
        return fractions

    @pydantic.model_validator(mode="after")
    def _unlabelled_stands_apart(self) -> Self:
        if self.unlabelled in ("train", *self.fractions):
            raise ValueError('`unlabelled` needs a split of its own, such as "predict"')
        return self


class ConfigSettings(_Section, frozen=True):
    """One `[configs.NAME]`: the same images, labels and splits, stored in another way."""

    description: str | None = None
    images: ImageSettings = Field(default_factory=ImageSettings)

    @pydantic.field_validator("images")
    @classmethod
    def _same_images(cls, images: ImageSettings) -> ImageSettings:
        if "paths" in images.model_fields_set:
            raise ValueError("all configs hold the same images, so `paths` belongs under [images]")
        return images


class Settings(_Section, frozen=True):
    name: str
    version: str = "1.0.0"
    description: str = ""
    homepage: str = ""
    license: str = ""
    citation: str = ""
    on_error: Literal["fail", "skip"] = "fail"
    downloads: _Paths = ()
    checksums: str = "checksums"
    images: ImageSettings = Field(default_factory=ImageSettings)
    labels: LabelSettings = Field(default_factory=LabelSettings)
    splits: SplitSettings = Field(default_factory=SplitSettings)
    configs: dict[Annotated[str, AfterValidator(_config_name)], ConfigSettings] = {}

    @pydantic.field_validator("configs")
    @classmethod
    def _distinct_configs(cls, configs: dict[str, ConfigSettings]) -> dict[str, ConfigSettings]:
        _distinct(tuple(name.lower() for name in configs))  # Some disks ignore letter case.
        return configs

    @pydantic.field_validator("name")
    @classmethod
    def _valid_name(cls, name: str) -> str:
        if not NAME.fullmatch(name):
            raise ValueError(f"TFDS needs a name like {quote(valid_name(name))}")
        return name

    @pydantic.field_validator("version", mode="before")
    @classmethod
    def _valid_version(cls, version: Any) -> Any:
        if not isinstance(version, str) or not VERSION.fullmatch(version):
            raise ValueError('it is three numbers in quotes, such as "1.0.0"')
        return version

    @property
    def full_name(self) -> str:
        return f"{self.name}:{self.version}"


class Source(NamedTuple):
    """A folder, the settings for it, and the DataFrame that stands in for its label files."""

    folder: epath.Path
    settings: Settings
    table: Any = None
    file: epath.Path | None = None
    """The .toml file, if there is one."""
    config: str | None = None
    """The config that `settings` were worked out for."""

    def for_config(self, name: str | None) -> "Source":
        """The source with one config's settings applied. Without a name, the first config's."""
        configs = self.settings.configs
        if (name := name or self.config or next(iter(configs), None)) is None:
            return self
        if name not in configs:
            raise NotFoundError.among("config", name, FILE_NAME, configs)
        own = configs[name]
        images = {key: getattr(own.images, key) for key in own.images.model_fields_set}
        changes: dict[str, Any] = {"images": self.settings.images.model_copy(update=images)}
        if own.description is not None:
            changes["description"] = own.description
        return self._replace(settings=self.settings.model_copy(update=changes), config=name)

    def each_config(self, only: str | None = None) -> list["Source"]:
        """One source for each dataset that is to be built: every config, or `only` that one."""
        names = [only] if only or not self.settings.configs else list(self.settings.configs)
        return [self.for_config(name) for name in names]


def locate(source: storage.PathLike) -> tuple[epath.Path, epath.Path]:
    """The folder and the settings file that a folder or a .toml file stands for."""
    path = storage.reachable(storage.absolute(source))
    if path.suffix == ".toml" and not path.is_dir():
        return path.parent, path
    return path, path / FILE_NAME


def load(
    source: storage.PathLike,
    *,
    defaults: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    table: Any = None,
) -> Source:
    """Reads a source's settings. The file wins over `defaults`, and `overrides` over the file."""
    folder, file = locate(source)
    if not folder.is_dir() or not storage.absolute(source).exists():
        cause = "this is not a folder" if folder.is_file() else "there is no such file or folder"
        raise SourceError.of(
            "bad path", source, cause, "Give the folder of your images, or its dataset.toml."
        )
    text, written = _read_toml(file) if file.exists() else ("", {})
    values = {"name": valid_name(folder.name), **(defaults or {}), **written}
    for key, value in (overrides or {}).items():
        both_tables = isinstance(value, Mapping) and isinstance(values.get(key), Mapping)
        values[key] = {**values[key], **value} if both_tables else value
    try:
        return Source(
            folder, Settings.model_validate(values), table, file if file.exists() else None
        )
    except pydantic.ValidationError as error:
        # A union reports each of its members; the one that got furthest says most.
        details = sorted(error.errors(), key=lambda detail: len(detail["loc"]))
        by_key = {tuple(_key_of(detail)): _explain(detail, file.name, text) for detail in details}
        raise SourceError(by_key.values()) from None


def valid_name(text: str) -> str:
    """The nearest name that `tfds.load` accepts and leaves as it is."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[a-z0-9]+", plain.lower()))
    return name if NAME.fullmatch(name) else f"dataset_{name}".rstrip("_")


def toml_value(value: object) -> str:
    """A value as it is written after `=` in dataset.toml, on one line."""
    if isinstance(value, Mapping):
        keys = (key if NAME.fullmatch(key) else toml_value(key) for key in value)
        pairs = map("{} = {}".format, keys, map(toml_value, value.values()))
        return f"{{ {', '.join(pairs)} }}"
    line = tomlkit.array()
    line.append(value)
    return line.as_string()[1:-1]


def _read_toml(file: epath.Path) -> tuple[str, dict[str, Any]]:
    if not storage.is_remote(file) and not os.path.isfile(file):  # A pipe would never end.
        cause = "this is not an ordinary file"
        raise SourceError.of("bad setting", file.name, cause, "Remove or rename it.")
    data = file.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return text, _shallow(text)
    except RecursionError:
        cause = f"its lists or tables are nested past the limit of {limits.SETTINGS_DEPTH} levels"
        remedy = "Remove that value: no setting has more than four."
        raise SourceError.of("bad setting", file.name, cause, remedy) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SourceError.of(
            "bad setting", file.name, "this is not UTF-8 text", "Save it as UTF-8.", line
        ) from None
    except ValueError as error:  # A TOMLDecodeError, or a number of thousands of digits.
        place = re.search(r"at line (\d+)", str(error))
        raise SourceError.of(
            "bad setting",
            file.name,
            f"this is not valid TOML: {error}",
            "Put text in quotes, and in 'single quotes' if it holds a backslash.",
            int(place[1]) if place else len(text.splitlines()),
        ) from None


def _shallow(text: str) -> dict[str, Any]:
    """Parses TOML. Raises RecursionError, as tomllib may, if it is nested past the limit."""
    if _DEEP_KEY.search(text):
        raise RecursionError
    document = tomllib.loads(text)
    level: list[Any] = [document]
    for _ in range(limits.SETTINGS_DEPTH):
        nested = (one.values() if isinstance(one, dict) else one for one in level)
        level = [value for one in nested for value in one if isinstance(value, dict | list)]
    if level:
        raise RecursionError
    return document


_KEYS: dict[tuple[str, ...], type[_Section]] = {
    (): Settings,
    ("images",): ImageSettings,
    ("labels",): LabelSettings,
    ("splits",): SplitSettings,
    ("labels", "join"): Join,
    ("splits", "group_by"): GroupPattern,
}


def _path_of(detail: Mapping[str, Any]) -> list[str]:
    return [str(part) for part in detail["loc"] if part not in (GroupPattern.__name__, "[key]")]


def _key_of(detail: Mapping[str, Any]) -> list[str]:
    """The setting that a validation error is about, such as ["images", "size"]."""
    path = _path_of(detail)
    config, rest = (path[:2], path[2:]) if path[0] == "configs" else ([], path)
    return config + rest[: 2 if tuple(rest[:1]) in _KEYS else 1]


def _explain(detail: Mapping[str, Any], file: str, text: str) -> Problem:
    path, key = _path_of(detail), _key_of(detail)
    line = _line_of(key, text)
    where = file if line else "settings"
    if detail["type"] == "extra_forbidden":
        homes = [home for home, model in _KEYS.items() if path[-1] in model.model_fields]
        section = tuple(path[2:-1] if path[0] == "configs" else path[:-1])
        if path[0] == "configs" and not section:
            remedy = "A config may change only `description` and keys of `images`."
        elif not homes:
            remedy = suggest(path[-1], _KEYS[section].model_fields)
        elif homes[0]:
            remedy = f"It belongs under [{homes[0][0]}]."
        else:
            remedy = "It belongs at the top, above the first [section]."
        return Problem("bad setting", where, line, f"unknown key `{'.'.join(path)}`", remedy)
    rule = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if detail["type"] == "missing" and key[-2:] != ["images", "size"]:
        rule = f"`{path[-1]}` is missing"
    given = "is wrong" if isinstance(detail["input"], dict) else f"is {detail['input']!r:.80}"
    return Problem("bad setting", where, line, f"`{'.'.join(key)}` {given}", f"Correct it: {rule}.")


def _line_of(key: list[str], text: str) -> int | None:
    section: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[+([^][,]+)\]+\s*(#|$)", line):
            parts = re.findall(r""""([^"]*)"|'([^']*)'|([\w-]+)""", header[1])
            section = here = list(map("".join, parts))
        elif assignment := re.match(r"""\s*["']?([\w. -]+?)["']?\s*=""", line):
            here = section + assignment[1].split(".")
        else:
            continue
        if here[: len(key)] == key or (not header and here == key[: len(here)]):
            return number
    return None
