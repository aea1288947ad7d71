"""The `Reader` protocol, and the lookup of a format's reader."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Protocol, get_protocol_members

from danioflow.readers.model import Factors, ParsedTable, Request
from danioflow.readers.table import File


class Reader(Protocol):
    """The interface of a format. A module in `formats` implements it with module-level names.

    The module must define `recognises`, and one of `read`, `read_batches` and `read_run`. The
    other members default to the implementations here.
    """

    DETECTION_ORDER: int = 0  # a generic format sets a higher value, so that it is tried later

    def recognises(self, file: File, request: Request, /) -> bool:
        """Return whether `file` has this format, from its first rows or its metadata."""
        raise TypeError("a format module must define `recognises`")

    def read(self, file: File, request: Request, /) -> ParsedTable:
        """Return all rows of `file`, as `Tracks` or `Activity`."""
        raise TypeError("a format module must define `read`, `read_batches` or `read_run`")

    def read_batches(
        self, file: File, request: Request, batch_rows: float, /
    ) -> Iterator[ParsedTable]:
        """Yield `file` in tables of about `batch_rows` rows, since it may not fit in memory."""
        yield self.read(file, request)

    def read_run(
        self, files: Iterable[File], request: Request, batch_rows: float, /
    ) -> Iterator[ParsedTable] | None:
        """Read all `files` as one stream, and return tables of about `batch_rows` rows.

        None means that each file is read separately, and that `files` was not consumed.
        """
        return None

    def finalize_table(self, table: ParsedTable, /) -> ParsedTable:
        """Apply the steps that need the labels of all batches of a file to their `table`."""
        return table

    def get_sibling_glob(self, file_name: str, /) -> str | None:
        """Return a glob for all files of the recording, if `file_name` may be one of several."""
        return None

    def read_factors(self, file: File, request: Request, /) -> Factors:
        """Return the per-animal variables in `file`, such as the dose, for `danioflow init`."""
        return {}

    def infer_events(self, file: File, /) -> Sequence[dict[str, str]]:
        """Return the rows of the events sheet that `file` implies, for `danioflow init`."""
        return ()


class ModuleReader(Reader):
    """The reader of the format `name`: its module's definitions override the defaults."""

    def __init__(self, name: str) -> None:
        definitions = vars(import_format_module(name))
        for member in get_protocol_members(Reader).intersection(definitions):
            setattr(self, member, definitions[member])


def import_format_module(name: str) -> ModuleType:
    """Import the module of the format `name`. Code fingerprints follow this form of import."""
    return import_module(f"danioflow.readers.formats.{name}")
