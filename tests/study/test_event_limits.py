import pytest

from danioflow.config.preflight import run_preflight, select_analysis_animals
from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.response.prepare import prepare_windows
from danioflow.study import selection as selection_module
from danioflow.study.events import expand_events
from danioflow.study.model import Recording, Stimulus

INFOS = {
    "p": RecordingInfo("activity", tuple(STANDARD_PLATES["plate96"].wells), 3 * 86_400, bin_s=60)
}


def create_study(write, every_s, settings="{}"):
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\nevents: e.tsv\nresponse:\n  x: {settings}",
            "r.tsv": "recording|path|arena\np|p.csv|plate96",
            "p.csv": "animal,start_s,activity\n"
            + "".join(
                f"{well},{hour * 3600},1\n" for well in INFOS["p"].animals for hour in range(72)
            ),
            "e.tsv": f"time_s|stimulus|every_s\n60|tap|{every_s}",
        }
    )
    return load_study()


@pytest.mark.parametrize(("every_s", "settings"), [(1, "{}"), (60, "{window_s: 3600}")])
def test_bin_limit_is_checked_before_trials_are_built(write, monkeypatch, every_s, settings):
    study = create_study(write, every_s, settings)
    monkeypatch.delattr(selection_module, "_build_selection")
    with pytest.raises(InputError, match="more than the limit of 20 million"):
        select_analysis_animals(study, ("response", "x"), INFOS)
    with pytest.raises(InputError, match="more than the limit of 20 million"):
        prepare_windows(
            study.selections["response", "x"], INFOS, None, None, study.config.response["x"]
        )


def test_run_rejects_dense_schedule_before_any_job(write):
    create_study(write, 1)
    with pytest.raises(InputError, match="more than the limit of 20 million"):
        run_preflight()


def test_trial_limit_applies_without_windows(write, monkeypatch):
    selection = create_study(write, 3600).selections["response", "x"]
    monkeypatch.setattr(selection_module, "MAX_TRIALS", 96 * 72)
    assert len(selection_module.select_trials(selection, INFOS).trials) == 96 * 72
    monkeypatch.setattr(selection_module, "MAX_TRIALS", 96 * 72 - 1)
    with pytest.raises(InputError, match="too many events"):
        selection_module.select_trials(selection, INFOS)


def test_event_limit_is_checked_before_expansion():
    recording = Recording("p", "p", events=(Stimulus(-1e12, "tap", every_s=1),))
    with pytest.raises(InputError, match="more than the limit of 1,000,000"):
        expand_events(recording, INFOS["p"])
