"""The endpoints of many recordings and providers, joined to the factors of their animals."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from msgspec.structs import replace

from danioflow.core.errors import InputError, format_list
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.columns import (
    ALL_TIME,
    IMMOBILITY_NOTE_PREFIX,
    EndpointColumn,
    append_qualifiers,
    format_name,
)
from danioflow.endpoints.definitions import TERMINAL_IMMOBILITY
from danioflow.endpoints.rule_inputs import Provider
from danioflow.endpoints.table import (
    EndpointTable,
    build_table,
    list_names,
    read_table,
    stack_recordings,
)
from danioflow.endpoints.units import Unit
from danioflow.study.analysis_spec import ProvidedEndpoint
from danioflow.study.confounding import QUALITY_COLUMNS
from danioflow.study.immobility import describe_driven_findings, format_animal_counts
from danioflow.study.model import TRACK_ID_COLUMNS, Animal, Selection
from danioflow.study.selection import SelectedAnimals, select_animals
from danioflow.study.summary import SelectionSummary
from danioflow.tables import read_csv

_MAX_TIME_RATIO = 1.02  # totals over times that differ by more are not compared
type Source = Mapping[str, EndpointTable]  # by recording

# `danioflow init` gives this name to the only analysis of a section, so labels omit it.
_DEFAULT_ANALYSIS_NAME = "main"


class SelectedEndpoints(NamedTuple):
    """`values` is a selection's table of trials, with each of `columns` joined on."""

    values: pd.DataFrame
    columns: list[EndpointColumn]
    animals: pd.DataFrame  # every animal, with its reason for exclusion, if any
    summary: SelectionSummary


def build_study_table(
    study: Selection, infos: Mapping[str, RecordingInfo], sources: Sequence[Source]
) -> EndpointTable:
    """Return each animal of `study` with its factors, reason for exclusion and endpoints."""
    recordings = {recording.name: recording for recording in study.recordings}
    animals = select_animals(study, infos).animals
    factor_rows = []
    for name, track in animals[TRACK_ID_COLUMNS].to_numpy():
        recording = recordings[name]
        animal = recording.animals.get(track, Animal())
        individual = animal.individual or f"{recording.plate}/{track}"
        factor_rows.append({"individual": individual} | recording.factors | animal.factors)
    factors = pd.DataFrame(factor_rows).fillna("").drop(columns=TRACK_ID_COLUMNS, errors="ignore")
    values, columns = _join_sources(animals[TRACK_ID_COLUMNS], sources)
    names = list_names(columns)
    factors = factors.rename(columns={name: f"{name}_in_sheet" for name in [*names, "left_out"]})
    return EndpointTable(
        pd.concat([animals[TRACK_ID_COLUMNS], factors, animals["left_out"], values[names]], axis=1),
        columns,
    )


def select_endpoints(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    sources: Sequence[Source],
    selected: SelectedAnimals | None = None,
) -> SelectedEndpoints:
    """Return the animals of `selection`, with the endpoints in which they can be compared.

    The first of `sources` is measured from the recordings. `selected` replaces the animals that
    `selection` gives. Raise InputError if there is nothing to compare.
    """
    selected = selected or select_endpoint_animals(selection, infos)
    recordings = set(selected.trials["recording"])
    sources = [{name: source[name] for name in source if name in recordings} for source in sources]
    values, columns = _join_sources(selected.trials[TRACK_ID_COLUMNS].astype(str), sources)
    has_data = values[list_names(columns)].notna().any(axis=1)
    if not has_data.any():
        max_duration_s = max(infos[name].duration_s for name in recordings)
        raise InputError(
            f"{selection.name}: no animal has data there; check `from_s`, `to_s` and `where` "
            f"(the longest recording ends at {max_duration_s:g} s)"
        )
    _validate_units(selection.name, sources[0])
    table = pd.concat([selected.trials.reset_index(drop=True), values[list_names(columns)]], axis=1)
    table = table[has_data]
    notes = [*_describe_immobility(table), *_describe_undefined(table, columns)]
    columns = [column for column in columns if _is_informative(values, column)]
    unequal = [column for column in columns if _has_unequal_times(values, column)]
    columns = [column for column in columns if column not in unequal]
    notes += [
        f"Where the recordings' phases differ in length, {rate} is compared and {total} is not."
        for total, rate in {column.endpoint: column.rate_endpoint for column in unequal}.items()
    ]
    table = table[[*selected.trials, *list_names(columns)]]
    selected = selected.exclude_missing(values[has_data], "no data in the time range")
    return SelectedEndpoints(table, columns, selected.animals, selected.summarize(notes))


def select_endpoint_animals(
    selection: Selection, infos: Mapping[str, RecordingInfo]
) -> SelectedAnimals:
    """Return the animals of `selection`. Raise InputError if it compares a column of events."""
    if events := [name for name in selection.columns.values() if name in selection.event_columns]:
        raise InputError(
            f"{selection.name}: endpoints have one row per animal, so `{events[0]}`, which belongs "
            "to events, cannot be compared; each phase and stimulus has a column already"
        )
    return select_animals(selection, infos)


def _describe_immobility(trials: pd.DataFrame) -> Iterator[str]:
    """Yield a note on the animals that stopped moving or, in a short assay, never moved."""
    if TERMINAL_IMMOBILITY in trials:
        if len(immobile := trials[trials[TERMINAL_IMMOBILITY] > 0]):
            yield (
                f"{IMMOBILITY_NOTE_PREFIX} was found in "
                f"{format_animal_counts(immobile)}. That time is left out of the sleep endpoints, "
                "and counts in the others."
            )
    elif len(still := trials[(trials.filter(["activity"]) == 0).any(axis=1)]):
        yield (
            f"No movement at all was found in {format_animal_counts(still)}. If they were dead or "
            "absent, exclude them in the animals sheet."
        )


def _describe_undefined(trials: pd.DataFrame, columns: Sequence[EndpointColumn]) -> Iterator[str]:
    """Yield a note for each endpoint whose first column is undefined or censored for an animal."""
    first_columns = {(column.endpoint, column.stimulus): column for column in reversed(columns)}
    for column in reversed(first_columns.values()):
        is_undefined = trials[column.name].isna()
        if column.endpoint.startswith("sleep_") and "sleep" in trials:
            is_undefined &= trials["sleep"].notna()  # the note on `sleep` has their reason
        if column.undefined_if and len(undefined := trials[is_undefined]):
            yield (
                f"There is no value of {column.label} for {format_animal_counts(undefined)}. "
                f"It is undefined where {column.undefined_if}."
            )


def describe_immobility_findings(
    trials: pd.DataFrame, tests: pd.DataFrame, run_tests: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.Series:
    """Return a sentence for each finding in `tests` that terminal immobility drives, or else "".

    `run_tests` makes `tests` from `trials`, the values of `select_endpoints`.
    """
    is_immobile = (trials.filter([TERMINAL_IMMOBILITY]) > 0).any(axis=1)
    keys = list(tests.filter(["a", "b", "within", "minus_within", "endpoint"]))
    sentences = describe_driven_findings(trials, is_immobile, tests, run_tests, keys)
    return sentences.where(tests["endpoint"] != TERMINAL_IMMOBILITY, "")


def _join_sources(animals: pd.DataFrame, sources: Sequence[Source]) -> EndpointTable:
    tables = [stack_recordings(source) for source in sources]
    for table in tables:
        animals = animals.merge(table.values, how="left", on=TRACK_ID_COLUMNS)
    return EndpointTable(animals, [column for table in tables for column in table.columns])


def _validate_units(analysis: str, source: Source) -> None:
    """Raise InputError unless the recordings share their units of activity and of length."""
    for endpoint in ("activity", "speed"):
        recordings: dict[str, str] = {}  # the first with each unit
        for recording, table in source.items():
            for column in (column for column in table.columns if column.endpoint == endpoint):
                recordings.setdefault(column.unit.symbol, recording)
        if len(recordings) > 1:
            raise InputError(
                f"{analysis}: recordings in different units cannot be pooled: "
                f"{format_list(f'{name} has {unit}' for unit, name in recordings.items())}; select "
                "one unit with `where`, or give each recording its `px_per_mm`"
            )


def _is_informative(values: pd.DataFrame, column: EndpointColumn) -> bool:
    """Whether `column` has a value, and is no phase that duplicates the column of all the time."""
    overall = values.get(column.endpoint) if column.phase_name != ALL_TIME.name else None
    return values[column.name].notna().any() and not values[column.name].equals(overall)


def _has_unequal_times(values: pd.DataFrame, column: EndpointColumn) -> bool:
    """Whether `column` is a total over times that differ between animals."""
    if not column.rate_endpoint:
        return False
    phase_s = values[column.name] / values[replace(column, endpoint=column.rate_endpoint).name]
    return phase_s.max() > _MAX_TIME_RATIO * phase_s.min()


def read_measures(paths: Mapping[str, Path]) -> Source:
    """Return the endpoints that the measuring rule stored in `paths`, by recording."""
    return {recording: read_table(path) for recording, path in paths.items()}


def read_provided(providers: Iterable[Provider]) -> list[Source]:
    """Return the endpoints of each of `providers`."""
    return [pivot_provided(read_csv(provider.path), provider) for provider in providers]


def pivot_provided(table: pd.DataFrame, provider: Provider) -> Source:
    """Convert the rows of recording, animal, endpoint, value, unit and definition of `provider`."""
    source = {}
    for recording, rows in table.groupby("recording", sort=False):
        wide = rows.groupby(["animal", "endpoint"])["value"].mean().unstack()
        descriptions = rows.drop_duplicates("endpoint")[["endpoint", "unit", "definition"]]
        measurements = (
            (_describe_column(provider, name, unit, definition), wide[name].to_numpy(float))
            for name, unit, definition in descriptions.to_numpy()
        )
        quality = rows.filter(["animal", *QUALITY_COLUMNS]).groupby("animal").mean()
        diagnostics = {name: column.to_numpy() for name, column in quality.items()}
        source[str(recording)] = build_table(wide.index, measurements, diagnostics)
    return source


def _describe_column(provider: Provider, name: str, unit: str, definition: str) -> EndpointColumn:
    declaration, level = _find_declaration(provider.endpoints, name)
    label = append_qualifiers(
        declaration.label.replace("{}", format_name(level)),
        "" if provider.name == _DEFAULT_ANALYSIS_NAME else provider.name,
        "" if "{}" in declaration.label else level,
    )
    return EndpointColumn(
        f"{provider.section}_{provider.name}_{name}",
        label,
        Unit(unit, maximum=declaration.maximum),
        definition,
        analysis=f"{provider.section}.{provider.name}",
    )


def _find_declaration(
    declarations: Sequence[ProvidedEndpoint], name: str
) -> tuple[ProvidedEndpoint, str]:
    """Return the first declaration of the endpoint `name`, and the level that fills its `{}`."""
    for declaration in declarations:
        prefix, _, suffix = declaration.name.partition("{}")
        level = name.removeprefix(prefix).removesuffix(suffix)
        if declaration.name.replace("{}", level) == name:
            return declaration, level
    raise LookupError(f"the endpoint '{name}' is not in the `provided_endpoints` of its analysis")
