"""manifest.parquet: a row for each example, in the order of the shards."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from etils import epath
from numpy.typing import NDArray

from image_multilabel import storage
from image_multilabel.format import tfrecord
from image_multilabel.format.record import Scalar
from image_multilabel.labels import Labels
from image_multilabel.source.plan import Plan

FILE_NAME = "manifest.parquet"

MEASURES = ("stored_height", "stored_width", "height", "width", "peak", "length", "crc32c")
"""The columns that are known once an image has been processed."""
RARE_MEASURES = ("lowest", "notes")
"""Those that a manifest has only if some image has other than 0 in them."""
IMAGE_KEY = "image_key"
"""With hooks, the column that a later build finds a stored image by. Otherwise `sha256` is."""
NO_KEY = bytes(32)
"""The key of an image that no later build may reuse."""
OTHER_FEATURES = "other_features_sha256"
"""Among `fields`, the hash of the added features that are not single numbers or text."""

_UNIQUE = ("filename", "sha256", "index", "offset", "crc32c", IMAGE_KEY)
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_CLASS_LIST = pa.list_(pa.int32())
_SCORE_LIST = pa.list_(pa.struct([("class", pa.int32()), ("score", pa.float64())]))


def make(
    plan: Plan,
    digests: Mapping[str, bytes],
    measures: NDArray[np.void],
    image_keys: Sequence[bytes] | None,
    order: NDArray[np.int64],
    shard_lengths: Mapping[str, int],
) -> pa.Table:
    """`measures` and `image_keys` follow the plan's examples, and `order` puts those in shards."""

    def column(values: Iterable[Any], kind: Any) -> Any:
        return pa.array(values, kind).take(order)

    examples = plan.examples
    lengths = np.array(list(shard_lengths.values()))
    first_in_shard = np.repeat(np.cumsum(lengths) - lengths, lengths)
    framed = measures["length"][order] + tfrecord.FRAME_BYTES
    starts = np.cumsum(framed) - framed
    filenames = [example.filename for example in examples]
    # Few sets of labels are distinct, so each is converted once.
    distinct: dict[Labels[int], int] = defaultdict(itertools.count().__next__)
    label_sets = column([distinct[example.labels] for example in examples], pa.int64())
    positive, negative, unknown, rest_unknown, scores = zip(*distinct, strict=True)
    columns = {
        "filename": column(filenames, pa.string()),
        "split": column([example.split for example in examples], pa.string()),
        "labels": pa.array(positive, _CLASS_LIST).take(label_sets),
        "negative": pa.array(negative, _CLASS_LIST).take(label_sets),
        "unknown": pa.array(unknown, _CLASS_LIST).take(label_sets),
        "rest_unknown": pa.array(rest_unknown, pa.bool_()).take(label_sets),
        "sha256": column([digests[name].hex() for name in filenames], pa.string()),
        "shard": pa.DictionaryArray.from_arrays(
            np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), list(shard_lengths)
        ),
        "index": np.arange(len(examples)) - first_in_shard,
        "offset": starts - starts[first_in_shard],
        **{name: measures[name][order] for name in MEASURES},
        **{name: measures[name][order] for name in RARE_MEASURES if measures[name].any()},
    }
    if any(scores):
        columns["scores"] = pa.array(scores, _SCORE_LIST).take(label_sets)
    if plan.field_types:
        struct = pa.struct([(name, _ARROW_TYPES[kind]) for name, kind in plan.field_types.items()])
        columns["fields"] = column([example.fields for example in examples], struct)
    if image_keys is not None:
        columns[IMAGE_KEY] = column((key.hex() for key in image_keys), pa.string())
    return pa.table(columns)


def write(folder: epath.Path, table: pa.Table) -> None:
    with storage.open_file(folder / FILE_NAME, "wb") as file:
        # A dictionary of values that never repeat only costs time.
        repeating = [name for name in table.column_names if name not in _UNIQUE]
        pq.write_table(table, file, compression="zstd", use_dictionary=repeating)


def parse(data: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read(columns)


def rows(table: pa.Table, *columns: str) -> Iterator[tuple[Any, ...]]:
    for batch in table.select(columns).to_batches(max_chunksize=50_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def labels(table: pa.Table) -> Iterator[Labels[int]]:
    columns = ["labels", "negative", "unknown", "rest_unknown"]
    columns += ["scores"] if "scores" in table.column_names else []
    for positive, negative, unknown, rest_unknown, *scored in rows(table, *columns):
        scores = tuple((one["class"], one["score"]) for one in scored[0]) if scored else ()
        yield Labels(tuple(positive), tuple(negative), tuple(unknown), rest_unknown, scores)


def has_replaced_images(table: pa.Table) -> bool:
    """Whether a subclass stored other pixels, or another size, than some source file gave."""
    return NO_KEY.hex() in table[IMAGE_KEY].to_pylist()


def field_types(table: pa.Table) -> dict[str, type[Scalar]]:
    struct = table.schema.field("fields").type if "fields" in table.column_names else ()
    kinds = {arrow: kind for kind, arrow in _ARROW_TYPES.items()}
    return {field.name: kinds[field.type] for field in struct}


def fields(table: pa.Table) -> Iterator[tuple[Scalar, ...]]:
    if "fields" not in table.column_names:
        return iter([()] * len(table))
    return (tuple(values.values()) for (values,) in rows(table, "fields"))


def flattened(table: pa.Table, column: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A column of class lists as pairs: the rows, and the classes."""
    lists = table[column].combine_chunks()
    lengths = lists.value_lengths().to_numpy()
    return np.repeat(np.arange(len(table)), lengths), lists.flatten().to_numpy().astype(np.int64)
