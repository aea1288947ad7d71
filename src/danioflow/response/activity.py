"""The activity of a response analysis at its common resolution, and the artefacts in it."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from danioflow.core.recording import RecordingInfo
from danioflow.io.store import TrackLoader
from danioflow.motion.resolution import get_interval_s
from danioflow.motion.streams import iter_activity, iter_steps
from danioflow.motion.track_arrays import encode_animals
from danioflow.response.windows import Windows
from danioflow.study import artefacts
from danioflow.study.common_terms import CommonTerms
from danioflow.study.immobility import ImmobilityDetector, read_bin_intervals
from danioflow.study.model import TRACK_ID_COLUMNS

_MAX_WINDOW_SHIFT = 0.05  # between groups, as a fraction of the window
_COLUMN_TYPES = {"animal": str, "start_s": float, "width_s": float, "activity": float}


class ActivityReader:
    """Reads recordings at the resolution of `terms`, and detects terminal immobility in them."""

    def __init__(
        self,
        infos: Mapping[str, RecordingInfo],
        read_activity: TrackLoader,
        read_tracks: TrackLoader,
        terms: CommonTerms,
    ) -> None:
        self.infos, self.terms = infos, terms
        self.read_activity, self.read_tracks = read_activity, read_tracks
        self.immobile_from_s: dict[tuple[str, str], float] = {}  # by recording and animal

    def read_bins(self, name: str) -> pd.DataFrame:
        """Return the bins of the recording `name`, with `is_filled`."""
        info, resolution = self.infos[name], self.terms.resolution
        loaders = partial(self.read_activity, name), partial(self.read_tracks, name)
        chunks = list(iter_activity(*loaders, info, resolution))
        detector = ImmobilityDetector(len(info.animals))
        for chunk in chunks:
            detector.add(read_bin_intervals(chunk, info.animals)[0])
        keys = ((name, animal) for animal in info.animals)
        self.immobile_from_s |= zip(keys, detector.find_onsets_s(), strict=True)
        if not chunks:
            return pd.DataFrame(columns=[*_COLUMN_TYPES, "is_filled"]).astype(_COLUMN_TYPES)
        return pa.concat_tables(chunks).to_pandas()

    def describe_artefact(self, trials: pd.DataFrame, windows: Windows) -> str:
        """Return the reason not to test the `windows` of `trials`, or ""."""
        trials = trials.reset_index(drop=True)
        losses = pd.concat(
            {name: self._measure_loss(name) for name in trials["recording"].unique()}
        )
        losses = losses.reindex(pd.MultiIndex.from_frame(trials[TRACK_ID_COLUMNS]))
        diagnostics = windows.diagnostics.join(losses.reset_index(drop=True))
        means = artefacts.compute_group_means(trials, diagnostics)
        limit = artefacts.get_missing_limit(means["imputed"])
        bin_count = windows.table["step"].max() + 1
        return (
            artefacts.describe_missing_data(means["missing"], artefacts.MAX_FILLED_DIFFERENCE)
            or artefacts.describe_missing_data(means["overall"], limit)
            or artefacts.describe_dependent_gaps(
                trials, means["overall"], self.infos, self.read_activity
            )
            or artefacts.describe_jitter(self.terms)
            or artefacts.describe_bin_offsets(
                means["offset"], max(artefacts.MAX_OFFSET_DIFFERENCE, _MAX_WINDOW_SHIFT * bin_count)
            )
        )

    def _measure_loss(self, name: str) -> pd.DataFrame:
        """Return each animal's `overall` missing fraction, and `imputed` fraction of movement."""
        info = self.infos[name]
        interval_s = get_interval_s(info)
        if not info.missing:
            return pd.DataFrame(
                {"overall": 0.0, "imputed": 0.0 if interval_s else np.nan}, info.animals
            )
        counts, moving_counts, imputed_counts = np.zeros((3, len(info.animals)))
        read_chunks, column = (
            (self.read_tracks, "x") if interval_s else (self.read_activity, "activity")
        )
        for chunk in read_chunks(name):
            is_finite = np.isfinite(chunk[column].to_numpy())
            counts += np.bincount(encode_animals(chunk, info.animals), is_finite, len(counts))
        for steps in (
            iter_steps(read_chunks(name), info, self.terms.resolution) if interval_s else ()
        ):
            moving_counts[steps.animal[0]] += steps.moving.sum()
            imputed_counts[steps.animal[0]] += (steps.moving & steps.is_filled).sum()
        counts, moving_counts = (np.where(each, each, np.nan) for each in (counts, moving_counts))
        overall = (1 - counts * (interval_s or info.bin_s) / info.duration_s).clip(min=0)
        return pd.DataFrame(
            {"overall": overall, "imputed": imputed_counts / moving_counts}, info.animals
        )
