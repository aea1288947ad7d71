"""Influence, states and repertoire in process, on recordings that are held in memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.influence.gaussian import estimate_gaussian
from danioflow.influence.links import build_link_tables, iterate_links
from danioflow.influence.prepare import prepare_trials
from danioflow.influence.reference_method import choose_scale
from danioflow.influence.scores import build_score_tables
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.trajectories import load_trials
from danioflow.motion.activity import calibrate_movement
from danioflow.repertoire.labels import label_windows
from danioflow.repertoire.model_selection import select_repertoire
from danioflow.repertoire.prepare import prepare_windows
from danioflow.repertoire.sample import fit_candidates
from danioflow.repertoire.settings import RepertoireSettings
from danioflow.repertoire.time_budget import build_time_budget_tables
from danioflow.simulate.invariance.bias import compute_bias
from danioflow.simulate.invariance.pipeline import GROUPS
from danioflow.simulate.invariance.studies import create_study_sampler
from danioflow.simulate.recording import ArrayRecording
from danioflow.states.diagnostics import decode_speeds
from danioflow.states.models import fit_models
from danioflow.states.occupancy import build_occupancy_tables
from danioflow.states.refits import run_permutation_tests
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import measure_speeds
from danioflow.states.summary import SelectedModel
from danioflow.stats.fdr import ALPHA
from danioflow.stats.seeds import create_rng
from danioflow.study.confounding import compare_unless_confounded
from danioflow.study.model import TRACK_ID_COLUMNS, Animal, Recording, Selection

# The minimum numbers of surrogates that allow p < 0.05.
_INFLUENCE_SETTINGS = InfluenceSettings(surrogates=99)
_STATES_SETTINGS = StatesSettings(starts=2, permutations=20)


class MemoryStudy(NamedTuple):
    selection: Selection
    infos: Mapping[str, RecordingInfo]
    read_tracks: Callable[[str], list[pa.Table]]


class AnimalValues(NamedTuple):
    trials: pd.DataFrame  # with a column for each of `endpoints`
    endpoints: list[str]

    def compute_bias(self) -> pd.DataFrame:
        """Return each endpoint's `bias` in SDs and its `se`, from the animals in both groups."""
        is_paired = self.trials.groupby("subject")["group"].transform("size") == len(GROUPS)
        return compute_bias(self.trials[is_paired], self.endpoints)

    def count_findings(self, study_count: int, rng: np.random.Generator) -> int:
        """Return how many of `study_count` studies drawn from these animals have a finding."""
        draw_study = create_study_sampler(self.trials, GROUPS)
        tests = (
            compare_unless_confounded(draw_study(rng), self.endpoints) for _ in range(study_count)
        )
        return sum(bool((table["p_adjusted"] < ALPHA).any()) for table in tests)


def build_memory_study(
    controls: Sequence[ArrayRecording], treated: Sequence[ArrayRecording] = ()
) -> MemoryStudy:
    """Import each group's recordings, which are named `control0`, `control1` and so on."""
    rows, infos, chunks = [], {}, {}
    for group, recordings in zip(GROUPS, (controls, treated), strict=True):
        for index, recording in enumerate(recordings):
            name, vessel = f"{group}{index}", "tank" if recording.arena == "tank" else "plate"
            chunks[name] = [recording.build_table()]
            infos[name] = calibrate_movement(chunks[name], recording.build_info())
            excluded = {key: Animal(exclude=reason) for key, reason in recording.excluded.items()}
            factors = {"group": group, "arena": recording.arena}
            rows.append(Recording(name, name, factors, excluded, recording.events, vessel=vessel))
    selection = Selection("invariance", tuple(rows), columns={"group": "group"})
    return MemoryStudy(selection, infos, chunks.__getitem__)


def run_link_tests(
    study: MemoryStudy, seed: int = 1, settings: InfluenceSettings = _INFLUENCE_SETTINGS
) -> pd.DataFrame:
    """Return the source, target, transition count and default `p` of each link that is testable."""
    summary, rows = prepare_trials(*study, settings).summary, []
    for trial, frames in load_trials(summary.trials, study.read_tracks, settings):
        for link, transitions in iterate_links(trial, frames, summary.step_s, settings):
            if transitions is not None:
                rng = create_rng(seed, trial.recording, *link)
                p = estimate_gaussian(transitions, settings.surrogates, rng).p
                rows.append((*link, len(transitions.future), p))
    return pd.DataFrame(rows, columns=["source", "target", "transitions", "p"])


def run_social_test(
    study: MemoryStudy, seed: int = 1, settings: StatesSettings = _STATES_SETTINGS
) -> pd.Series:
    """Return the default method's row of a states analysis's tests.csv."""
    # Without steps in which all are tracked, the paper's test is skipped, which halves the time.
    speeds = measure_speeds(*study, settings).table.assign(all_tracked=False)
    return run_permutation_tests(speeds, settings, seed)[0].iloc[0]


def measure_influence(study: MemoryStudy, seed: int = 1) -> AnimalValues:
    """Return each fish's influence."""
    settings = _INFLUENCE_SETTINGS
    focal, _, _, summary = prepare_trials(*study, settings)
    trials, scale = (
        load_trials(summary.trials, study.read_tracks, settings),
        choose_scale(summary, settings),
    )
    links = build_link_tables(trials, summary.step_s, settings, scale, seed)
    scores = build_score_tables(links["trials"], links["profiles"], summary)
    return _join_endpoints(focal, scores["endpoints"])


def measure_states(study: MemoryStudy, seed: int = 1, model: int = 2) -> AnimalValues:
    """Return each animal's shares and dwell times in the states of `model`."""
    settings = _STATES_SETTINGS
    speeds = measure_speeds(*study, settings)
    fit = fit_models(speeds.table, settings, seed)[model - 1]
    selected, summary = SelectedModel(model, fit.parameters), speeds.summary
    decoded = decode_speeds(
        speeds.table, selected, settings, seed, summary.jitter_speed, speeds.filled
    )
    tables = build_occupancy_tables(decoded, speeds.selected.trials, model, summary.step_s)
    return _join_endpoints(speeds.selected.trials, tables["endpoints"])


def measure_repertoire(study: MemoryStudy, seed: int = 1, max_windows: int = 500) -> AnimalValues:
    """Return each animal's shares of time, in clusters that are fitted on `max_windows`."""
    arenas = {row.name: row.factors["arena"] for row in study.selection.recordings}
    prepared = prepare_windows(
        study.selection, study.infos, arenas, study.read_tracks, RepertoireSettings()
    )
    sample, _ = fit_candidates(prepared.moving, max_windows, seed)
    repertoire, _ = select_repertoire(prepared.moving, sample, prepared.summary, seed)
    labels = label_windows(prepared.moving, repertoire)
    tables = build_time_budget_tables(
        prepared.windows, labels, prepared.trials, repertoire.window_s
    )
    return _join_endpoints(prepared.trials, tables["endpoints"])


def _join_endpoints(trials: pd.DataFrame, endpoints: pd.DataFrame) -> AnimalValues:
    """Add the long table `endpoints` to `trials`, with each row's `source` and `subject`."""
    wide = endpoints.pivot(index=TRACK_ID_COLUMNS, columns="endpoint", values="value")
    source = trials["recording"].astype(str).str.extract(r"(\d+)$")[0].astype(int)
    trials = trials.assign(
        source=source, subject=source.astype(str) + "/" + trials["animal"].astype(str)
    )
    return AnimalValues(trials.join(wide, on=TRACK_ID_COLUMNS), list(wide))
