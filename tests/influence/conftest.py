import numpy as np
import pyarrow as pa
import pytest

from danioflow.core.recording import RecordingInfo
from danioflow.influence.examples import build_example_tables
from danioflow.influence.group_tests import run_group_tests as across
from danioflow.influence.links import build_link_tables
from danioflow.influence.prepare import prepare_trials
from danioflow.influence.reference_method import (
    build_surrogate_table,
    build_sweep_tables,
    choose_scale,
)
from danioflow.influence.scores import build_score_tables
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.simulate import add_tracking_noise, to_table
from danioflow.influence.trajectories import load_trials
from danioflow.study.model import Animal, Recording, Selection

FPS = 5


@pytest.fixture
def analyse():
    """A function that returns every table of an analysis, from each recording's paths at 5 fps.

    A track named replica or stimulus has that role. `uncertain_frames` applies to every animal.
    """

    def analyse_trials(
        trials,
        *,
        noise_mm=0.3,
        uncertain_frames=(),
        events=None,
        where=None,
        with_figure_data=False,
        **settings,
    ):
        settings = InfluenceSettings(**{"surrogates": 199} | settings)
        tracks, infos, recordings = {}, {}, []
        for name, paths in trials.items():
            table = to_table(add_tracking_noise(paths, FPS, np.random.default_rng(0), noise_mm))
            frame = (table["time_s"] * FPS).round().astype(int)
            table = table.assign(frame=frame, uncertain=frame.isin(uncertain_frames))
            tracks[name] = [pa.Table.from_pandas(table)]
            infos[name] = RecordingInfo(
                "tracks", tuple(paths), float(table["time_s"].max()), FPS, "mm"
            )
            roles = {role: Animal(role=role) for role in ("replica", "stimulus") if role in paths}
            recordings.append(Recording(name, name, {}, roles, events, vessel="tank"))
        selection = Selection("influence.test", tuple(recordings), where or {})
        focal, animals, replicas, summary = prepare_trials(selection, infos, tracks.get, settings)
        scale = choose_scale(summary, settings)
        loaded = list(load_trials(summary.trials, tracks.get, settings))
        results = build_link_tables(loaded, summary.step_s, settings, scale, 1)
        results |= build_score_tables(results["trials"], results["profiles"], summary)
        results["surrogates"] = build_surrogate_table(summary, tracks.get, settings, scale, 1)
        if with_figure_data:
            results |= build_example_tables(summary, tracks.get, settings)
            results |= build_sweep_tables(loaded, scale)
        results["tests"] = across(results["directions"], focal, results["surrogates"])
        for method, links in results["trials"].groupby("method"):
            results[method] = links.set_index(["source", "target"]).sort_index()
        return results | {
            "animals": animals.set_index("animal"),
            "replicas": replicas,
            "summary": summary,
        }

    return analyse_trials
