"""The schema of repertoire.json: a fitted repertoire, which can label any study's windows."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.settings import NonNegative, Positive
from danioflow.io.store import read_json
from danioflow.repertoire.constants import OUTLIER, RESERVED_NAMES

DERIVED_FEATURES = ("speed", "moving_time", "moves", "turn", "net_turn")
# The first release measured up to this much less jitter in the same tracks.
_RELEASED_JITTER_TOLERANCE = 1.5


class Cluster(msgspec.Struct, frozen=True):
    """One component of the ClusterModel, in the space of DERIVED_FEATURES."""

    name: str
    weight: Positive = msgspec.field(name="share")
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    recovery: float | None = None  # the mean Jaccard index over resamples of the animals


class Repertoire(msgspec.Struct, frozen=True, kw_only=True):
    """The clusters, and the parameters of the windows that they were fitted on."""

    format: Literal["danioflow repertoire 1"] = "danioflow repertoire 1"
    unit: str
    radius: Positive
    # The radius that scales the thresholds of movement. None in files of the first release, for
    # which each well's own radius does.
    threshold_radius: Positive | None = None
    window_s: Positive
    step_s: Positive
    jitter: NonNegative
    algorithm: str | None  # with k, the selected candidate; None if there is only one cluster
    k: int | None
    fitted_windows: int
    resampled: str  # "animals", or "stretches of time" if there are too few animals
    derived_features: tuple[str, ...] = msgspec.field(default=DERIVED_FEATURES, name="traits")
    clusters: Annotated[tuple[Cluster, ...], msgspec.Meta(max_length=50)]

    @property
    def labels(self) -> list[str]:
        """The cluster names, then `outlier`."""
        return [*(cluster.name for cluster in self.clusters), OUTLIER]

    def choose_jitter(self, measured: float) -> float:
        """Return the saved jitter, or the `measured` one if the new tracks are noisier."""
        tolerance = _RELEASED_JITTER_TOLERANCE if self.threshold_radius is None else 1.0
        return measured if measured > tolerance * self.jitter else self.jitter


def read_repertoire(path: str | Path) -> Repertoire:
    """Return the repertoire saved at `path`. Raise InputError if it cannot label windows."""
    try:
        saved = read_json(path, Repertoire)
        if saved.derived_features != DERIVED_FEATURES or not saved.clusters:
            raise ValueError("it holds no cluster")
        if len(set(saved.labels) - {"", *RESERVED_NAMES}) < len(saved.clusters):
            raise ValueError("a cluster's name is blank, repeated or reserved")
        for cluster in saved.clusters:
            np.reshape(cluster.mean, len(DERIVED_FEATURES))
            np.linalg.cholesky(np.reshape(cluster.covariance, (len(DERIVED_FEATURES),) * 2))
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(
            f"{path}: not a saved repertoire ({error}); give the file "
            "results/repertoire/NAME/repertoire.json of the other study, unchanged"
        ) from None
    return saved
