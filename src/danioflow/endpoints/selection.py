"""The endpoints of one analysis, with all its recordings measured on common terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.collect import (
    SelectedEndpoints,
    Source,
    select_endpoint_animals,
    select_endpoints,
)
from danioflow.endpoints.measure import (
    MeasureTerms,
    get_recording_terms,
    measure_endpoints,
    plan_response_windows,
)
from danioflow.endpoints.measure_settings import MeasureSettings
from danioflow.endpoints.phases import build_timeline
from danioflow.endpoints.rule_inputs import build_scope
from danioflow.endpoints.withholding import withhold_columns, withhold_provided
from danioflow.io.store import TrackLoader
from danioflow.study.common_terms import harmonize
from danioflow.study.events import expand_events
from danioflow.study.model import Selection


def measure_selection(
    selection: Selection,
    infos: Mapping[str, RecordingInfo],
    read_activity: TrackLoader,
    read_tracks: TrackLoader,
    settings: MeasureSettings | None = None,
    *,
    measured: Source | None = None,
    sources: Sequence[Source] = (),
) -> SelectedEndpoints:
    """Return the animals of `selection` with their endpoints, and those of further `sources`.

    The loaders yield a recording's chunks by its name. `measured` holds endpoints on each
    recording's own terms, which are reused where those are the common terms.
    """
    scope = build_scope(selection, settings or MeasureSettings())
    selected, common = harmonize(select_endpoint_animals(selection, infos), infos)
    if common.span.from_s:
        scope, measured = structs.replace(scope, from_s=common.span.from_s), None
    names = set(selected.trials["recording"])
    recordings = {each.name: each for each in selection.recordings if each.name in names}
    events = {name: expand_events(recording, infos[name]) for name, recording in recordings.items()}
    timelines = {name: build_timeline(events[name], infos[name], scope) for name in recordings}
    plan, source = plan_response_windows(timelines, scope, common), {}
    for name, recording in recordings.items():
        info = infos[name]
        to_s = min(common.span.get_limits(info, scope.from_s)[1] or math.inf, info.duration_s)
        terms = MeasureTerms(common.resolution, to_s, plan.windows[name])
        if measured and terms == get_recording_terms(info, events[name], scope):
            source[name] = measured[name]
        else:
            source[name] = measure_endpoints(
                read_activity(name),
                partial(read_tracks, name),
                info,
                events[name],
                scope,
                recording.factors.get("arena"),
                name,
                terms,
            )
    selected = replace(selected, notes=[*selected.notes, *plan.notes])
    result = select_endpoints(selection, infos, [source, *sources], selected)
    columns = withhold_columns(result.values, result.columns, source, common, infos, read_activity)
    for provided in sources:
        columns = withhold_provided(result.values, columns, provided)
    return result._replace(columns=columns)
