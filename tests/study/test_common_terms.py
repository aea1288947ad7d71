import pytest

from danioflow.core.recording import RecordingInfo
from danioflow.study.common_span import find_common_span
from danioflow.study.common_terms import ABORTED_REASON, harmonize
from danioflow.study.model import Recording, Selection
from danioflow.study.selection import select_animals


def harmonize_durations(durations_s, **selection_fields):
    infos = {
        f"plate{index}": RecordingInfo("activity", ("A1", "A2"), duration_s)
        for index, duration_s in enumerate(durations_s)
    }
    recordings = tuple(Recording(name, name) for name in infos)
    return harmonize(
        select_animals(Selection("test", recordings, **selection_fields), infos), infos
    )


@pytest.mark.parametrize(
    ("durations_s", "fields", "to_s"),
    [
        ([1200, 2400, 2400], {}, 1200),
        ([1200, 1201], {}, None),
        ([500, 2400, 2400], {"to_s": 400}, None),
        ([500, 2000, 2400], {"from_s": 600}, 2000),
    ],
)
def test_recordings_are_compared_until_the_shortest_ends(durations_s, fields, to_s):
    selected, terms = harmonize_durations(durations_s, **fields)
    assert terms.span.to_s == to_s and len(selected.notes) == bool(to_s)
    assert selected.animals["left_out"].eq("").all()


def test_an_aborted_recording_is_named_and_truncates_nothing():
    selected, terms = harmonize_durations([2400, 700, 2400])
    assert terms.span.to_s is None and "plate1 (700 s)" in selected.notes[0]
    assert selected.animals["left_out"].tolist() == ["", "", *[ABORTED_REASON] * 2, "", ""]
    assert set(selected.trials["recording"]) == {"plate0", "plate2"}


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(0, 1800), (600, 1800)], [(600, None), (600, None)]),
        ([(0, 1200), (200, 1800)], [(200, 1200), (200, 1200)]),
        ([(0, 600), (1800, 2400)], [(None, None), (None, None)]),
        ([(0, 600), (1800, 3000)], [(None, 600), (None, 2400)]),
    ],
)
def test_recordings_that_start_late_share_a_span_or_a_length(spans, expected):
    infos = {
        start_s: RecordingInfo("activity", ("A1",), end_s, start_s=start_s)
        for start_s, end_s in spans
    }
    span, aborted, _ = find_common_span(infos, None, None)
    assert [span.get_limits(info) for info in infos.values()] == expected and not aborted
