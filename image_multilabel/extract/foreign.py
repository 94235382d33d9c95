"""Works out what the fields of another tool's records mean."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from image_multilabel import progress
from image_multilabel.extract import containers, foreign_labels, pixels
from image_multilabel.extract.containers import Record
from image_multilabel.extract.options import Options
from image_multilabel.extract.source_writer import Extracted, SourceWriter
from image_multilabel.problems import SourceError, listing, quote, suggest
from image_multilabel.settings import split_name

_SAMPLE = 200
_IMAGE_KEYS = (
    *("image/encoded", "image_raw", "image", "img_raw", "img", "images", "x", "data", "pixels"),
    *("image_bytes", "encoded", "imgs", "arr_0"),
)
_LABEL_KEYS = (
    *("image/class/label", "image/object/class/label", "label", "labels", "y", "target"),
    *("targets", "class", "arr_1", "image/class/text", "image/object/class/text"),
)
_NAME_KEYS = (
    *("image/filename", "filename", "src", "file_name", "filenames", "image_name", "path"),
    *("name", "names", "image/source_id", "id"),
)


class _Keys(NamedTuple):
    image: str
    label: str | None
    text: str | None
    name: str | None


class Sample(NamedTuple):
    """What the first records of each file tell."""

    keys: _Keys
    records: list[Record]
    findings: list[str]


def look_at(paths: Sequence[str], options: Options) -> Sample:
    each = max(1, _SAMPLE // len(paths))
    sample = [r for path in paths for r in itertools.islice(containers.read(path), each)]
    if not sample:
        raise SourceError.of("bad record", paths[0], "there are no records", "Check the files.")
    keys = _choose_keys(sample, options)
    roles = {"image": keys.image, "label": keys.label, "class names": keys.text, "name": keys.name}
    using = ", ".join(f"{role} from `{key}`" for role, key in roles.items() if key)
    findings = [f"fields   {_describe(sample)}", f"using    {using}"]
    return Sample(keys, sample, findings)


def extract(
    paths: Sequence[str], sample: Sample, options: Options, folder: SourceWriter
) -> Extracted:
    keys = sample.keys
    raw = [found for r in sample.records if (found := _raw(r, keys, options)) is not None]
    white = pixels.white_level(raw, options)
    written: list[tuple[str, Record]] = []
    gray = True
    peaks: dict[tuple[str, str], float] = {}
    with progress.task("Extracting", None) as bar:
        for record in itertools.chain.from_iterable(map(containers.read, paths)):
            found = _raw(record, keys, options)
            data = (
                record.fields[keys.image][0]
                if found is None
                else pixels.to_png(found, white, record)
            )
            gray &= found is not None and found.shape[2] == 1
            split = _split(record)
            if found is not None:
                part = record.file, split
                peaks[part] = max(peaks.get(part, 0), float(found.max()))
            name = _text(record, keys.name) or f"{split}/{len(written):06}"
            if keys.label and keys.label not in record.fields:
                _refuse_other_labels(record, keys.label)
            kept = {key: record.fields.get(key) for key in (keys.label, keys.text) if key}
            written.append(
                (folder.add_image(name, data), record._replace(split=split, fields=kept))
            )
            bar.update()
    pixels.refuse_mixed_scales(peaks)
    class_names, labels, warnings = foreign_labels.read(
        [r for _, r in written], keys.label, keys.text, options
    )
    if left_out := sorted({name for _, record in written for name in record.left_out}):
        warnings.append(f"arrays without a row for each image are left out: {listing(left_out)}.")
    for (name, record), found_labels in zip(written, labels, strict=True):
        folder.add_row(name, record.split, found_labels)
    single = all(len(one.positive) == 1 for one in labels if one) and all(
        np.size(record.fields.get(keys.label or "", ())) <= 1 for _, record in written
    )
    return Extracted(class_names, 1 if gray else 3, single and bool(class_names), warnings)


def _split(record: Record) -> str:
    """Its own `split` field, made fit to be a split's name; else that of its file."""
    name = re.sub(r"[^a-z0-9-]+", "_", _text(record, "split").lower()).strip("_-")
    if name == "all":  # TFDS keeps it for itself.
        return "split_all"
    return split_name(name) if name else record.split


def _raw(record: Record, keys: _Keys, options: Options) -> Any:
    if not len(record.fields.get(keys.image, ())):
        raise record.error(
            f"has nothing in `{keys.image}`", "Name the image's field with --image-key."
        )
    images = record.fields[keys.image]
    if isinstance(images[0], bytes) and len(images) > 1:
        raise record.error(f"has {len(images)} images in `{keys.image}`", "Only one is supported.")
    return pixels.raw_pixels(record, keys.image, options)


def _refuse_other_labels(record: Record, key: str) -> None:
    for other in record.fields:
        if other.lower() in _LABEL_KEYS:
            cause = f"has its labels in `{other}`, where others have them in `{key}`"
            raise record.error(cause, "Give them one name, or extract their files one by one.")


def _describe(sample: list[Record]) -> str:
    kinds: dict[str, str] = {}
    for key, values in (item for record in sample for item in sorted(record.fields.items())):
        if isinstance(values, np.ndarray):
            kinds.setdefault(key, f"{values.dtype} {values.shape}")
        elif values:
            kinds.setdefault(
                key, type(values[0]).__name__ + (f" x {len(values)}" if values[1:] else "")
            )
    return listing((f"{key} ({kind})" for key, kind in kinds.items()), 50)


def _choose_keys(sample: list[Record], options: Options) -> _Keys:
    fields = {
        key: values for record in sample for key, values in record.fields.items() if len(values)
    }
    present = sorted({key for record in sample for key in record.fields})

    def choose(role: str, given: str | None, usual: Sequence[str], likely: list[str]) -> str | None:
        flag = f"--{role}-key"
        if given and given not in present:
            cause = f"{flag} names {quote(given)}, and the records have no such field"
            raise SourceError.of("bad record", sample[0].file, cause, suggest(given, present))
        by_name = {key.lower(): key for key in present}
        if found := given or next((by_name[key] for key in usual if key in by_name), None):
            return found
        if len(likely) > 1 or (role == "image" and not likely):
            cause = f"it is not clear which field is the {role}: {listing(likely or present, 20)}"
            raise SourceError.of("bad record", sample[0].file, cause, f"Name it with {flag}.")
        return likely[0] if likely else None

    def is_large(values: Any) -> bool:
        if isinstance(values, np.ndarray):
            return True
        return isinstance(values[0], bytes) and (
            len(values[0]) > 300 or bool(pixels.ending_of(values[0]))
        )

    image = choose(
        "image", options.image_key, _IMAGE_KEYS, [k for k, v in fields.items() if is_large(v)]
    )
    assert image is not None
    name = choose(
        "name", options.name_key, [key for key in _NAME_KEYS if key != options.label_key], []
    )
    others = [
        key
        for key in fields
        if key not in (image, name, "split") and not pixels.is_shape_field(key)
    ]
    named_so = [key for key in others if "label" in key.lower() or "class" in key.lower()]
    numeric = [
        key for key in others if not is_large(fields[key]) and not isinstance(fields[key][0], bytes)
    ]
    label = choose("label", options.label_key, _LABEL_KEYS, named_so or numeric)
    text = f"{label.removesuffix('label')}text" if label and label.endswith("/label") else None
    return _Keys(image, label, text if text in fields else None, name)


def _text(record: Record, key: str | None) -> str:
    value = next(iter(record.fields.get(key or "", ())), "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
