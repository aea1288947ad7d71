"""The endpoints that are not tested, because the groups' recordings lost different information.

A recording's table has diagnostic columns named KIND:PHASE or KIND:STIMULUS, for each animal.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.definitions import list_endpoint_names
from danioflow.endpoints.inputs import Bins, Derived, Input, Positions, Steps, Sum, divide
from danioflow.endpoints.table import EndpointTable, list_names
from danioflow.io.store import TrackLoader
from danioflow.study import artefacts
from danioflow.study.common_terms import CommonTerms
from danioflow.study.confounding import describe_confounding
from danioflow.study.model import TRACK_ID_COLUMNS

_OBSERVED_S = Sum(Bins, lambda bins: ~bins.is_filled)
_POSITION_COUNT = Sum(Positions, lambda positions: ~positions.is_filled)
_MOVING_S = Sum(Steps, lambda steps: steps.is_moving)
_IMPUTED_S = Sum(Steps, lambda steps: steps.is_moving & steps.is_filled)
COVERAGE_INPUTS = (_OBSERVED_S, _POSITION_COUNT, _MOVING_S, _IMPUTED_S, Sum(Bins), Sum(Steps))

# Loss that depends on behaviour concentrates in some phases, so one phase has a higher limit.
_PHASE_LIMIT_RATIO = 2.5
_WITHIN_BOUTS = ("bouts", "bout_length", "moving_speed")  # these need observed movements
# These need the duration of bouts, which is unknown once nearly every step of movement is imputed.
_TIME_IN_BOUTS = ("activity", "time_active", "waking_activity")
_OFFSET_DEPENDENT = ("response_latency", "response_probability")
# These do not depend on the slow ends of bouts, which jitter hides.
_JITTER_INDEPENDENT = (
    *("distance", "speed", "freezing", "near_wall", "neighbour_distance", "polarisation"),
    *("terminal_immobility", "sleep", "sleep_bouts", "sleep_bout_length", "sleep_latency"),
)


def measure_diagnostics(
    phases: Iterable[Mapping[Input, Any]], interval_s: float, offsets: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the diagnostic columns, from the inputs of `phases`, of which ALL_TIME is the first.

    `interval_s` is the time between positions, or 0 without tracks. `offsets` has the fraction of
    a bin that precedes each stimulus. An animal without any data has NaN.
    """
    observed, covered = (_POSITION_COUNT, Sum(Steps)) if interval_s else (_OBSERVED_S, Sum(Bins))
    columns = {f"offset:{name}": offset for name, offset in offsets.items() if not interval_s}
    has_data = None
    for values in (values for values in phases if covered in values):
        has_data = values[covered] > 0 if has_data is None else has_data
        context = values[Derived.CONTEXT]
        phase, phase_s = context.phase.name, context.phase_s * has_data
        columns[f"missing:{phase}"] = 1 - divide(values[observed] * (interval_s or 1), phase_s)
        columns[f"unfilled:{phase}"] = 1 - divide(values[covered], phase_s)
        if interval_s and context.phase == ALL_TIME:
            columns[f"imputed:{phase}"] = divide(values[_IMPUTED_S], values[_MOVING_S])
    return {name: column.clip(min=0) for name, column in columns.items()}


def withhold_columns(
    trials: pd.DataFrame,
    columns: Sequence[EndpointColumn],
    source: Mapping[str, EndpointTable],
    terms: CommonTerms,
    infos: Mapping[str, RecordingInfo],
    read_activity: TrackLoader,
) -> list[EndpointColumn]:
    """Return `columns`, with `withheld` set where an artefact differs between the groups.

    `source` has the measured table of each recording of `trials`.
    """
    means = artefacts.compute_group_means(trials, _join_diagnostics(trials, source))
    fractions = _get_means(means, "missing", ALL_TIME.name)
    dependence = artefacts.describe_dependent_gaps(trials, fractions, infos, read_activity)
    return [
        replace(column, withheld=dependence or _find_reason(column, means, terms))
        if column.analysis or column.endpoint in list_endpoint_names()
        else column  # from a sheet
        for column in columns
    ]


def withhold_provided(
    trials: pd.DataFrame, columns: Sequence[EndpointColumn], source: Mapping[str, EndpointTable]
) -> list[EndpointColumn]:
    """Return `columns`, with those of the provider `source` withheld if its tracks differ."""
    names = {column.name for table in source.values() for column in table.columns}
    reason = describe_confounding(trials.join(_join_diagnostics(trials, source))) if names else ""
    return [
        replace(column, withheld=reason) if reason and column.name in names else column
        for column in columns
    ]


def _join_diagnostics(trials: pd.DataFrame, source: Mapping[str, EndpointTable]) -> pd.DataFrame:
    """Return the columns of `source` that are no endpoints, with the index of `trials`."""
    diagnostics = pd.concat(
        table.values.drop(columns=list_names(table.columns)).assign(recording=name)
        for name, table in source.items()
    )
    values = trials[TRACK_ID_COLUMNS].astype(str).merge(diagnostics, "left", TRACK_ID_COLUMNS)
    return values.drop(columns=TRACK_ID_COLUMNS).set_axis(trials.index)


def _get_means(means: pd.DataFrame, kind: str, name: str) -> pd.Series:
    return means.get(f"{kind}:{name}", pd.Series(dtype=float))


def _find_reason(column: EndpointColumn, means: pd.DataFrame, terms: CommonTerms) -> str:
    return next(filter(None, _iter_reasons(column, means, terms)), "")


def _iter_reasons(column: EndpointColumn, means: pd.DataFrame, terms: CommonTerms) -> Iterator[str]:
    """Yield a sentence, or "", for each artefact that can bias `column`."""
    imputed = _get_means(means, "imputed", ALL_TIME.name)
    limits = {
        "unfilled": artefacts.MAX_MISSING_DIFFERENCE,
        "missing": artefacts.get_missing_limit(imputed),
    }
    if column.endpoint in _WITHIN_BOUTS:
        yield artefacts.describe_imputed_movement(imputed)
        yield artefacts.describe_frame_rates(terms)
        limits["missing"] = min(limits["missing"], artefacts.MAX_MISSING_DIFFERENCE)
    if column.endpoint in _TIME_IN_BOUTS:
        yield artefacts.describe_imputed_movement(imputed, artefacts.MAX_IMPUTED_TIME_DIFFERENCE)
    for kind, limit in limits.items():
        is_widespread = artefacts.describe_missing_data(
            _get_means(means, kind, ALL_TIME.name), limit
        )
        yield artefacts.describe_missing_data(
            _get_means(means, kind, column.phase.name),
            limit / 2 if is_widespread else _PHASE_LIMIT_RATIO * limit,
        )
    if column.endpoint not in _JITTER_INDEPENDENT:
        yield artefacts.describe_jitter(terms)
    if column.endpoint in _OFFSET_DEPENDENT:
        yield artefacts.describe_bin_offsets(_get_means(means, "offset", column.stimulus))
