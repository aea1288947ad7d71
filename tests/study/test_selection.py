import pytest

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.recording import Event, RecordingInfo
from danioflow.study.events import expand_events, find_dark_periods
from danioflow.study.selection import select_trials

WELLS = ("A1", "A2", "A3", "B1", "B2", "B3")
INFO = RecordingInfo("video", WELLS, 200, events=(Event(7, "light_on"),), flags={"B3": "empty"})
ANIMALS = "animal|genotype|sex|exclude\nA1|hom|f\nA2|wt|m\nA3|wt|f\nB1|wt|f|dead\nB3|wt|f"
EVENTS = "time_s|stimulus\n10|light_off\n50|light_on\n90|light_off"


def create_study(write, settings="{}", events=EVENTS, animals=ANIMALS):
    sheets = "recordings: r.tsv\nanimals: a.tsv\nevents: e.tsv\n"
    write(
        {
            "config/config.yaml": f"{sheets}response:\n  x: {settings}",
            "r.tsv": "recording|path|arena\np|v.mp4|plate6",
            "a.tsv": animals,
            "e.tsv": events,
            "v.mp4": "",
        }
    )
    return load_study()


def select_study_trials(*arguments, **options):
    return select_trials(
        create_study(*arguments, **options).selections["response", "x"], {"p": INFO}
    )


def test_every_animal_is_used_or_has_a_reason(write):
    result = select_study_trials(write, "{compare: genotype, where: {sex: [f, m]}}")
    assert dict(zip(result.animals["animal"], result.animals["left_out"], strict=True)) == {
        **dict.fromkeys(["A1", "A2", "A3"], ""),
        "B1": "dead",
        "B2": "not selected by `where`",
        "B3": "no animal found",
    }
    assert (
        select_study_trials(write, "{compare: genotype}").animals["left_out"][4]
        == "no genotype given"
    )


def test_a_control_is_the_reference_by_default(write):
    assert list(
        select_study_trials(write, "{compare: genotype}").trials["group"].cat.categories
    ) == [
        "wt",
        "hom",
    ]


@pytest.mark.parametrize(
    ("settings", "times_s"),
    [
        ("{}", [10, 90]),
        ("{where: {stimulus: light_on}}", [50]),
        ("{where: {stimulus: light_off, repeat: 2}}", [90]),
        ("{compare: stimulus}", [10, 50, 90]),
        ("{from_s: 20, to_s: 80}", [50]),
    ],
)
def test_events_are_selected_and_different_stimuli_are_not_pooled(write, settings, times_s):
    assert sorted(select_study_trials(write, settings).trials["event_s"].unique()) == times_s


def test_detected_light_changes_are_the_default_events(write):
    assert set(select_study_trials(write, events="time_s|stimulus").trials["event_s"]) == {7}


def test_a_repeat_that_never_happens_is_an_error(write):
    with pytest.raises(InputError, match="light_off 2 at 90 s"):
        select_study_trials(write, "{where: {repeat: 3}}")


def test_text_in_a_numeric_covariate_is_an_error(write):
    animals = "animal|genotype|mm\nA1|wt|3,5\nA2|wt|4\nA3|wt|4.1\nB1|hom|n/a"
    with pytest.raises(InputError, match="n/a"):
        select_study_trials(write, "{compare: genotype, covariates: mm}", animals=animals)


def test_a_schedule_repeats_until_the_recording_ends(write):
    sheet = "time_s|stimulus|every_s|times\n-20|light_off|0:01:20\n20|light_on|80\n5|tap|2|3"
    events = expand_events(create_study(write, events=sheet).entries["p"].recording, INFO)
    assert find_dark_periods(events, 200) == [(0, 20), (60, 100), (140, 180)]
    assert [
        (event.time_s, event.factors["repeat"]) for event in events if event.stimulus != "light_on"
    ] == [*[(-20, "0"), (5, "1"), (7, "2"), (9, "3"), (60, "1"), (140, "2")]]


def test_a_schedule_does_not_repeat_in_the_last_partial_bin(write):
    recording = create_study(write, events="time_s|stimulus|every_s\n2700|light_on|900").entries[
        "p"
    ]
    info = RecordingInfo("zebrabox", ("A1",), 4500.6, bin_s=60)
    assert [event.time_s for event in expand_events(recording.recording, info)] == [2700, 3600]
