"""Simulated dose series with a known potency."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from danioflow.core.plates import STANDARD_PLATES

DOSES = (0, 0.1, 0.3, 1, 3, 10, 30, 100)
CONTROL_MEAN = 10.0


class TrueCurve(NamedTuple):
    """A Hill curve from the control's mean, which a second phase may reverse."""

    effect: float = -6.0
    ec50: float = 2.0
    slope: float = 1.5
    second_midpoint: float = np.inf
    final_effect: float = 0.0  # after the second phase, relative to the control

    def predict(self, dose: np.ndarray, potency: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the change from the control at each `dose`, which `potency` multiplies."""
        first = (dose * potency / self.ec50) ** self.slope
        second = (dose * potency / self.second_midpoint) ** 3
        return (self.effect * first / (1 + first) + self.final_effect * second) / (1 + second)


class Noise(NamedTuple):
    """The standard deviations of the random effects."""

    animal: float = 2.0
    plate: float = 1.0
    log_potency: float = 0.0  # between plates
    is_skewed: bool = False  # gamma, with the animals' SD in proportion to their mean


def simulate_series(
    curve: TrueCurve,
    noise: Noise,
    rng: np.random.Generator,
    *,
    plate_count: int = 3,
    layout: Literal["shared", "separate"] = "shared",
    doses: Sequence[float] = DOSES,
) -> pd.DataFrame:
    """Return a selection's animals, with their `dose` and `value`.

    The doses share `plate_count` 96-well plates, or each has that many separate 24-well plates.
    """
    wells = STANDARD_PLATES["plate96" if layout == "shared" else "plate24"].wells
    if layout == "separate":
        dose, plate_count = np.repeat(doses, plate_count * len(wells)), plate_count * len(doses)
    else:
        dose = np.ravel([rng.permutation(np.resize(doses, len(wells))) for _ in range(plate_count)])
    plate = np.repeat(np.arange(plate_count), len(wells))
    potency = np.exp(rng.normal(0, noise.log_potency, plate_count))
    mean = CONTROL_MEAN + curve.predict(dose, potency[plate])
    shape = (CONTROL_MEAN / noise.animal) ** 2
    value = rng.gamma(shape, mean / shape) if noise.is_skewed else rng.normal(mean, noise.animal)
    return pd.DataFrame(
        {
            "individual": np.arange(len(dose)),
            "plate": plate,
            "well": np.tile(wells, plate_count),
            "dose": dose.astype(float),
            "group": pd.Categorical([f"{x:g}" for x in dose], [f"{x:g}" for x in doses]),
            "value": value + rng.normal(0, noise.plate, plate_count)[plate],
        }
    )


def compute_true_potency(curve: TrueCurve, noise: Noise) -> dict[str, float]:
    """Return the `ec50` of `curve`, and the `bmc` at which it changes by one SD of the animals."""
    doses = np.geomspace(DOSES[-1] / 1e6, DOSES[-1], 100_000)
    change = curve.predict(doses)
    change *= np.sign(change[np.abs(change).argmax()])
    half_peak_dose = doses[np.argmax(change >= change.max() / 2)]
    return {
        "ec50": curve.ec50 if np.isinf(curve.second_midpoint) else half_peak_dose,
        "bmc": doses[np.argmax(np.abs(change) >= noise.animal)],
    }
