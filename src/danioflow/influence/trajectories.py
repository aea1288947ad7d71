"""Loading of a trial's positions in every frame, for each stage of the analysis."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from danioflow.influence.replica import apply_fitted_path
from danioflow.influence.series import slice_frames
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import REPLICA, Trial
from danioflow.io.store import TrackLoader
from danioflow.motion.sampling import SampledPositions, sample_positions
from danioflow.motion.streams import resample_tracks
from danioflow.motion.swaps import accept_uncertain


def load_trials(
    trials: Sequence[Trial],
    read_tracks: TrackLoader,
    settings: InfluenceSettings,
    report_progress: Callable[[float], None] = lambda _: None,
) -> Iterator[tuple[Trial, SampledPositions]]:
    """Yield each of `trials` with its prepared frames, so that one is in memory at a time.

    `report_progress` receives the fraction of trials that are complete.
    """
    for index, trial in enumerate(trials):
        report_progress(index / len(trials))
        yield trial, prepare_frames(read_frames(trial, read_tracks, settings), trial, settings)


def read_frames(
    trial: Trial, read_tracks: TrackLoader, settings: InfluenceSettings
) -> SampledPositions:
    """Return the positions of `trial` on the common terms. An uncertain identity is a gap.

    The start is not applied if there is a replica, which may be tracked only at the start.
    """
    from_s, to_s = trial.terms.span.get_limits(trial.info, settings.from_s, settings.to_s)
    from_s = None if REPLICA in trial.roles.values() else from_s
    chunks = resample_tracks(read_tracks(trial.recording), trial.info, trial.terms.resolution)
    chunks = accept_uncertain(chunks) if settings.trust_identities else chunks
    return sample_positions(chunks, trial.tracks, None, from_s, to_s)


def prepare_frames(
    frames: SampledPositions, trial: Trial, settings: InfluenceSettings
) -> SampledPositions:
    """Return `frames` from the common start, with the fitted paths of extrapolated replicas."""
    if (from_s := trial.terms.span.get_limits(trial.info, settings.from_s)[0]) is not None:
        frames = slice_frames(frames, int(np.searchsorted(frames.time_s, from_s - 1e-9)))
    for name, replica in trial.replicas.items():
        frames = apply_fitted_path(frames, name, replica) if replica.extrapolated else frames
    return frames
