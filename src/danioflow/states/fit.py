"""The three speed models of Bode and Seitz (2018), fitted by maximum likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from danioflow.core.errors import InputError
from danioflow.states.intervals import compute_intervals
from danioflow.states.optimizer import COLLAPSED, NOT_CONVERGED
from danioflow.states.search import Estimate, estimate_parameters
from danioflow.states.series import SpeedSeries
from danioflow.states.settings import DEFAULT_START_COUNT
from danioflow.stats.seeds import create_rng
from danioflow.stats.settings import DEFAULT_SEED

if TYPE_CHECKING:
    from danioflow.states.decode import Decoder

_MAX_MODE_FRACTION = 0.1  # if more of the positive speeds are equal, they are discretized


@dataclass(frozen=True)
class SpeedFit:
    """A fitted model. State 1 is fast, 2 is slow, and 3 has the neighbour's speed as its mean."""

    model: int
    parameters: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95% confidence intervals
    loglik: float
    aic: float
    converged: bool
    starts_agreeing: int  # the number of starts that reached this maximum
    notes: tuple[str, ...]  # why the fit, or one of its states, is unreliable
    series: SpeedSeries = field(repr=False, compare=False)

    @classmethod
    def from_estimate(
        cls, estimate: Estimate, series: SpeedSeries, cluster_edges: np.ndarray | None = None
    ) -> SpeedFit:
        """Add intervals and notes to `estimate`. For `cluster_edges` see `compute_intervals`."""
        return cls(
            estimate.parameters.model,
            estimate.parameters.to_dict(series.has_zeros),
            compute_intervals(estimate.parameters, series, cluster_edges),
            estimate.loglik,
            estimate.aic,
            estimate.converged,
            estimate.starts_agreeing,
            tuple(_iter_warnings(estimate, series)),
            series,
        )

    def viterbi(self) -> np.ndarray:
        """Return the most likely state sequence, with states numbered from 1."""
        return self._decoder.viterbi()

    def state_probabilities(self) -> np.ndarray:
        """Return the posterior state probabilities: a row per speed and a column per state."""
        return self._decoder.posteriors

    def pseudo_residuals(self, seed: int = DEFAULT_SEED) -> np.ndarray:
        """Return a residual per speed, independent and standard normal if the model is correct.

        `seed` randomizes the residuals of zero speeds.
        """
        return self._decoder.compute_pseudo_residuals(create_rng(seed, "residuals"))

    @property
    def _decoder(self) -> Decoder:
        from danioflow.states.decode import Decoder  # hmmlearn takes a second to import

        return Decoder(self.parameters, self.series)


def fit_speed_model(
    speed: ArrayLike,
    *,
    model: int,
    neighbour: ArrayLike | None = None,
    segment: ArrayLike | None = None,
    floor: float | None = None,
    starts: int = DEFAULT_START_COUNT,
    seed: int = DEFAULT_SEED,
) -> SpeedFit:
    """Fit `model` 1 (one gamma), 2 (a fast and a slow state) or 3 (a social state as well).

    `speed` has one value per step, in any unit; `neighbour` and `floor` are in the same unit. A NaN
    has likelihood 1, and the chain advances through it. Only a change of `segment` restarts the
    chain, from its stationary distribution. A speed whose `neighbour` is NaN counts as NaN in any
    model, so give all models the same `neighbour` to compare their AICs.

    The social state's mean is at least `floor`, by default 5% of the mean speed. If any speed is
    zero, each state has a point mass there (`zero_1` ...), and its mean and SD describe the rest.
    Return the best fit from `starts` starting points, of which the random ones depend on `seed`.
    """
    if model not in (1, 2, 3):
        raise InputError(f"model must be 1, 2 or 3, not {model!r}")
    if model == 3 and neighbour is None:
        raise InputError("model 3 needs `neighbour`, the nearest neighbour's speed at each step")
    if starts < 1:
        raise InputError(f"starts must be 1 or more, not {starts}")
    series = SpeedSeries.from_arrays(speed, neighbour, segment, floor)
    return SpeedFit.from_estimate(estimate_parameters(series, int(model), starts, seed), series)


def _iter_warnings(estimate: Estimate, series: SpeedSeries) -> Iterator[str]:
    """Yield a sentence for non-convergence, discretized speeds and each degenerate state."""
    parameters, model = estimate.parameters, estimate.parameters.model
    if estimate.status == NOT_CONVERGED:
        yield f"Model {model} did not converge, so its estimates and AIC are unreliable."
    if estimate.status == COLLAPSED:
        yield (
            f"Model {model} did not converge: a state collapsed onto one repeated speed, as "
            "happens with positions in whole pixels or a duplicated track. A longer step may help."
        )
    mode, fraction = series.mode
    if model > 1 and fraction > _MAX_MODE_FRACTION:
        yield (
            f"{fraction:.0%} of the speeds above zero are {mode:.3g}, which no gamma distribution "
            "describes. Positions in whole pixels do this, and a longer step helps."
        )
    counts = parameters.stationary_distribution * series.observation_count
    for state, (count, zero_mass) in enumerate(zip(counts, parameters.zero_mass, strict=True), 1):
        if count < 1:
            yield f"Nothing occupies state {state} of model {model}: its parameters are arbitrary."
        elif count * (1 - zero_mass) < 1:
            yield f"State {state} of model {model} is motionless: its mean and SD are arbitrary."
