"""A wide table of tracks: frame or time, then fish1_x, fish1_y, fish2_x ..."""

import re
from collections.abc import Iterator
from dataclasses import replace

from danioflow.core.errors import InputError, format_list
from danioflow.readers import column_roles as roles
from danioflow.readers.header import Header
from danioflow.readers.model import Request, Tracks
from danioflow.readers.table import File
from danioflow.readers.wide_tables import Point, find_column_pairs, read_points

DETECTION_ORDER = 2

_FRAME_KEYS = ("frameindex", "frame_index", "framenumber", "frames")
_TIME_KEYS = ("timestamp", "datetime", "date_time")
_AXIS_KEY = re.compile(r"x_.+|.+x")
_ANIMAL_NOUN = re.compile("fish|larva|animal|subject|ind|individual|id|track|object", re.IGNORECASE)
_ANIMAL_NAME = re.compile(
    r"(?P<animal>(?P<tank>(?:well|arena|tank)[\W_]*[a-z]?\d+|[a-p]\d\d?)"
    rf"|(?:{_ANIMAL_NOUN.pattern})?[\W_]*\d+"
    r"|(?:male|female|focal|demonstrator|observer)(?:[\W_]*\d+)?)"
    r"(?:[\W_]+(?P<part>[^\W\d_].*))?",
    re.IGNORECASE,
)
_BODY_PART = re.compile(
    r"(head|nose|snout|eye|body|trunk|swim|bladder|tail|cent(re|er|roid)|pos|left|right|mid).*",
    re.IGNORECASE,
)


def recognises(file: File, request: Request) -> bool:
    header = file.header(_list_time_keys(request))
    if header is None or header.find(*roles.list_keys(request, "animal")) is not None:
        return False
    keys = set(header.keys)
    return any(
        f"y{key[1:]}" in keys if key.startswith("x_") else f"{key[:-1]}y" in keys
        for key in filter(_AXIS_KEY.fullmatch, keys)
    )


def read_batches(file: File, request: Request, batch_rows: float) -> Iterator[Tracks]:
    header = file.header(_list_time_keys(request)) or _find_header_without_times(file)
    frame, time = (
        header.find(*roles.list_keys(request, role), *keys)
        for role, keys in (("frame", _FRAME_KEYS), ("time_s", _TIME_KEYS))
    )
    time, notes = roles.select_time_column(file, header, request, frame, time)
    points = _assign_points(header, request)
    for tracks in read_points(
        file, request, header, points, batch_rows, frame=frame, time=time, notes=notes
    ):
        is_numbered_well = all(point.animal.casefold().startswith("well") for point in points)
        yield replace(tracks, arbitrary_names=not is_numbered_well)


def _list_time_keys(request: Request) -> list[str]:
    return [*roles.list_keys(request, "frame", "time_s"), *_FRAME_KEYS, *_TIME_KEYS]


def _find_header_without_times(file: File) -> Header:
    """Return the first row with an x column. Only `format` leads here."""
    for header in map(file.parse_header, range(len(file.rows))):
        if len(header.keys) > 1 and any(map(_AXIS_KEY.fullmatch, header.keys)):
            return header
    raise file.create_format_error("a table with columns such as fish1_x and fish1_y")


def _are_animals(header: Header, request: Request, matches: list[re.Match[str]]) -> bool:
    """Return False for x_1, x_2 beside a score, or p1_x, p2_x: they may be corners or keypoints."""
    names = [match["animal"] for match in matches]
    if all(map(str.isdigit, names)):
        return len(set(header.keys) - {"", *_list_time_keys(request)}) == 2 * len(matches)
    rows = {name[0].upper() for name in names if re.fullmatch(r"\D\d+", name)}
    return len(rows) != 1 or rows == {"A"}


def _assign_points(header: Header, request: Request) -> list[Point]:
    """Return each pair of columns as an animal or a body part, according to its name."""
    pairs = find_column_pairs(header)
    body_part = (request.settings.body_part or "").casefold()
    is_one_animal = len(pairs) == 1 and all(map(_ANIMAL_NOUN.fullmatch, pairs))
    has_body_part = any(name.casefold() == body_part for name in pairs)
    if is_one_animal or has_body_part or all(map(_BODY_PART.fullmatch, pairs)):
        return [Point("", name, x, y) for name, (x, y) in pairs.items()]
    matches = list(filter(None, map(_ANIMAL_NAME.fullmatch, pairs)))
    if len(matches) < len(pairs) or not (
        request.source.format or _are_animals(header, request, matches)
    ):
        raise InputError(
            f"{header.location}: {format_list(pairs)} may be animals or other points; for animals, "
            "name the columns fish1_x, fish1_y, fish2_x ...; for one animal, set `body_part`"
        )
    has_tanks = all(match["tank"] for match in matches)
    return [
        Point(match["animal"], match["part"] or "", x, y, tank=match["tank"] if has_tanks else "")
        for match, (x, y) in zip(matches, pairs.values(), strict=True)
    ]
