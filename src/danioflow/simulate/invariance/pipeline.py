"""A study run in process, by the package functions that the workflow's scripts call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from msgspec.structs import replace

from danioflow.core.recording import RecordingInfo
from danioflow.dose.series import add_doses, summarize_series
from danioflow.dose.settings import DoseSettings
from danioflow.dose.trend import run_dose_tests
from danioflow.endpoints.collect import SelectedEndpoints
from danioflow.endpoints.columns import EndpointColumn
from danioflow.endpoints.contrasts import build_comparisons
from danioflow.endpoints.selection import measure_selection
from danioflow.endpoints.settings import EndpointSettings
from danioflow.io import store
from danioflow.io.paths import ACTIVITY_PATH, TRACKS_PATH
from danioflow.motion.finalize import finalize_tracks
from danioflow.motion.settings import ActivitySettings
from danioflow.response.contrasts import compute_default_contrasts
from danioflow.response.model import build_model_layout, fit_model
from danioflow.response.prepare import prepare_windows
from danioflow.response.scores import compute_animal_scores
from danioflow.response.settings import ResponseSettings
from danioflow.simulate.recording import ArrayRecording
from danioflow.study.model import Animal, Recording, Selection
from danioflow.study.summary import SelectionSummary

GROUPS = ("control", "treated")


@dataclass(frozen=True)
class ImportedStudy:
    """Recordings whose tracks and activity are stored under the working directory."""

    selection: Selection
    infos: Mapping[str, RecordingInfo]

    def measure_endpoints(self) -> SelectedEndpoints:
        """Return the result of the rules endpoints_measure and endpoints_select."""
        return measure_selection(self.selection, self.infos, _read_activity, _read_tracks)

    def cut_windows(self, stimulus: str) -> pd.DataFrame:
        """Return the windows of the rule response_windows, for the events `stimulus`."""
        selection = replace(
            self.selection, where={"stimulus": (stimulus,)}, event_columns=("stimulus",)
        )
        return prepare_windows(
            selection, self.infos, _read_activity, _read_tracks, ResponseSettings()
        )[0]


@contextmanager
def import_study(
    recordings: Mapping[str, ArrayRecording], groups: Mapping[str, Sequence[str]]
) -> Iterator[ImportedStudy]:
    """Import `recordings` into a temporary working directory.

    Both arguments are by recording name. `groups` has one of GROUPS for each animal.
    """
    sheet_rows = tuple(
        Recording(
            name,
            plate=name,
            factors={"arena": recording.arena},
            animals={
                animal: Animal({"group": group}, exclude=recording.excluded.get(animal, ""))
                for animal, group in zip(recording.animals, groups[name], strict=True)
            },
            events=recording.events,
            vessel="tank" if recording.arena == "tank" else "plate",
        )
        for name, recording in recordings.items()
    )
    selection = Selection(
        "invariance", sheet_rows, columns={"group": "group"}, reference=GROUPS[0], palette=GROUPS
    )
    with TemporaryDirectory() as directory, chdir(directory):
        yield ImportedStudy(
            selection, {name: _import_recording(name, each) for name, each in recordings.items()}
        )


def _import_recording(name: str, recording: ArrayRecording) -> RecordingInfo:
    """Store `recording` as `import_export` does once it has parsed a file."""
    tracks, activity = (Path(path.format(recording=name)) for path in (TRACKS_PATH, ACTIVITY_PATH))
    for path in (tracks, activity):
        path.parent.mkdir(parents=True, exist_ok=True)
    table, info = recording.build_table(), recording.build_info()
    store.write_chunks(tracks, [table] if recording.has_tracks else [], store.TRACKS_SCHEMA)
    if recording.has_tracks:
        return finalize_tracks(name, tracks, info, [], [], ActivitySettings())
    store.write_chunks(activity, [table], store.ACTIVITY_SCHEMA)
    return info


def _read_activity(name: str) -> Iterator[pa.Table]:
    return store.read_chunks(ACTIVITY_PATH.format(recording=name))


def _read_tracks(name: str) -> Iterator[pa.Table]:
    return store.read_chunks(TRACKS_PATH.format(recording=name))


def run_endpoint_tests(trials: pd.DataFrame, columns: Sequence[EndpointColumn]) -> pd.DataFrame:
    """Return comparisons.csv of the rule endpoints_compare."""
    return build_comparisons(trials, columns, EndpointSettings())


def run_response_tests(windows: pd.DataFrame) -> pd.DataFrame:
    """Return the default method's rows of contrasts.csv, from which findings are reported."""
    settings = ResponseSettings()
    layout = build_model_layout(windows, settings, "default")
    scores = compute_animal_scores(windows, fit_model(windows, settings, "default"), layout)
    return compute_default_contrasts(scores, layout.terms, get_withheld_reason(windows))


def get_withheld_reason(windows: pd.DataFrame) -> str:
    """Return the sentence that replaces the tests of the response in `windows`, or ""."""
    return windows.filter(["withheld"]).iloc[0].dropna().get("withheld", "")


def run_dose_series_tests(trials: pd.DataFrame, columns: Sequence[EndpointColumn]) -> pd.DataFrame:
    """Return tests.csv of the rule dose_tests. The labels of `group` in `trials` are doses."""
    labels = tuple(trials["group"].cat.categories)
    selection = SelectionSummary("dose", None, labels, labels[0], labels, {}, ())
    summary = summarize_series(trials, columns, selection, DoseSettings())
    return run_dose_tests(add_doses(trials, summary.doses), list(summary.units), summary.withheld)
