"""Tracktor's table, in pixels: frame, pos_x, pos_y and, for several animals, id."""

from collections.abc import Iterator
from dataclasses import replace

from danioflow.readers.formats import tracks
from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File


def recognises(file: File, request: Request) -> bool:
    header = file.header(("frame",), ("pos_x",), ("pos_y",))
    return header is not None and header.find("animal", "well") is None


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    for batch in tracks.read_batches(file, request, batch_rows):
        yield replace(batch, unit=batch.unit or "px", arbitrary_names=True)
