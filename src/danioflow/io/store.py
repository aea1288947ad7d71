"""Tracks, activity and recording metadata on disk.

Tracks are streamed in chunks, so that memory does not grow with the recording. Animals may be
interleaved, but each animal's frames ascend from chunk to chunk. A missing position is NaN.
`uncertain` marks positions whose identity is ambiguous. `heading` is the direction from tail to
head, in radians from +x towards +y, and NaN where it is unknown. Tracks of a plate's video also
have `changed_pixels`: the well's count since the previous frame, and NaN where it is unknown.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from math import nan
from pathlib import Path
from typing import Annotated

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from danioflow.core.recording import RecordingInfo, YDirection

_ANIMAL_TYPE = pa.dictionary(pa.int32(), pa.string())
TRACKS_SCHEMA = pa.schema(
    [
        ("animal", _ANIMAL_TYPE),
        ("frame", pa.int64()),
        ("time_s", pa.float64()),
        ("x", pa.float64()),
        ("y", pa.float64()),
        ("uncertain", pa.bool_()),
        ("heading", pa.float64()),
    ]
)
ACTIVITY_SCHEMA = pa.schema(
    [
        ("animal", _ANIMAL_TYPE),
        ("start_s", pa.float64()),
        ("width_s", pa.float64()),
        ("activity", pa.float64()),
    ]
)
# Optional columns of activity. `RecordingInfo.measures` lists those that a recording has.
MEASURE_COLUMNS = ("burdur", "middur", "small_distance", "large_distance")
CHANGED_PIXELS = "changed_pixels"  # an optional column of tracks
CHUNK_ROWS = 1_000_000
_METADATA_KEY = b"danioflow"

TrackLoader = Callable[[str], Iterable[pa.Table]]  # maps a recording's name to its chunks


class TableMetadata(msgspec.Struct, frozen=True):
    """The fields of `RecordingInfo` that a Parquet file carries, so that it can be read alone."""

    fps: Annotated[float, msgspec.Meta(gt=0)] | None = None
    length_unit: str | None = None
    y_direction: YDirection = "down"
    activity_unit: str | None = None
    measures: dict[str, str] = {}
    tanks: dict[str, str] = {}


def encode_metadata(info: RecordingInfo) -> dict[bytes, bytes]:
    """Return the `TableMetadata` of `info` as schema metadata, which `write_chunks` stores."""
    metadata = msgspec.convert(info, TableMetadata, from_attributes=True)
    return {_METADATA_KEY: msgspec.json.encode(metadata)}


def attach_metadata(chunks: Iterable[pa.Table], info: RecordingInfo) -> Iterator[pa.Table]:
    """Yield `chunks` with `encode_metadata(info)` in their schemas."""
    return (chunk.replace_schema_metadata(encode_metadata(info)) for chunk in chunks)


def decode_metadata(key_values: Mapping[bytes, bytes] | None) -> TableMetadata:
    """Return the `TableMetadata` in a Parquet file's `key_values`, or the defaults without it."""
    return msgspec.json.decode((key_values or {}).get(_METADATA_KEY, b"{}"), type=TableMetadata)


def add_measure_fields(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    """Return `schema` with a field for each of `names` that is an optional column."""
    added = set(names).difference(schema.names)
    optional_names = (CHANGED_PIXELS,) if "x" in schema.names else MEASURE_COLUMNS
    return pa.schema([*schema, *((n, pa.float64()) for n in optional_names if n in added)])


def cast_chunk(chunk: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the columns of `schema` from `chunk`. An absent `heading` is filled with NaN."""
    return _fill_heading(chunk).select(schema.names).cast(schema)


def write_chunks(path: str | Path, chunks: Iterable[pa.Table], schema: pa.Schema) -> None:
    """Write `chunks`, cast to `schema`, to one Parquet file at `path`.

    The file also gets the first chunk's optional columns and attached metadata.
    """
    chunks = iter(chunks)
    head = list(islice(chunks, 1))
    head_schema = head[0].schema if head else schema
    schema = add_measure_fields(schema, head_schema.names)
    # Without the Arrow schema, `animal` opens as plain text in pandas and R.
    with pq.ParquetWriter(path, schema, store_schema=False) as writer:
        if metadata := (head_schema.metadata or {}).get(_METADATA_KEY):
            writer.add_key_value_metadata({_METADATA_KEY: metadata})
        for chunk in chain((head.pop() for _ in range(len(head))), chunks):  # `head` is released
            writer.write_table(cast_chunk(chunk, schema), row_group_size=CHUNK_ROWS)


def read_chunks(path: str | Path) -> Iterator[pa.Table]:
    """Yield the row groups of the Parquet file at `path`, with `animal` dictionary-encoded."""
    with pq.ParquetFile(path, read_dictionary=["animal"]) as file:
        for group in range(file.num_row_groups):
            yield _fill_heading(file.read_row_group(group, use_threads=False))


def create_track_loader(paths: Mapping[str, Path]) -> TrackLoader:
    """Return a function that streams a recording's tracks from its entry in `paths`."""
    return lambda recording: read_chunks(paths[recording])


def write_json(path: str | Path, value: object) -> None:
    """Write `value` to `path` as indented JSON."""
    Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_json[T](path: str | Path, value_type: type[T]) -> T:
    """Return the JSON file at `path`, validated and decoded as `value_type`."""
    return msgspec.json.decode(Path(path).read_bytes(), type=value_type)


def _fill_heading(chunk: pa.Table) -> pa.Table:
    """Append an all-NaN `heading` to a chunk of tracks that has none."""
    if "x" not in chunk.column_names or "heading" in chunk.column_names:
        return chunk
    return chunk.append_column("heading", pa.repeat(nan, len(chunk)))
