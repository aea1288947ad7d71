"""Every dose's difference from the control, in the design model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from danioflow.stats.design import UNIT_PLURALS, Design, encode_levels, infer_design
from danioflow.stats.groups import get_covariates
from danioflow.stats.model import CONFOUNDED_NOTE, ModelFit, build_model


@dataclass(frozen=True)
class DoseEffects:
    """A fitted regression on dose. A cell is one unit at one dose (see `Regression`)."""

    fit: ModelFit
    doses: np.ndarray  # ascending, the control's first
    counts: np.ndarray  # units at each dose
    weights: np.ndarray  # maps the cell means to the differences
    plates: np.ndarray  # a code for each cell
    note: str  # why no test is possible, or empty

    @property
    def design(self) -> Design:
        return self.fit.model.design

    @property
    def differences(self) -> np.ndarray:
        """Each further dose minus the control, by dose and endpoint."""
        return self.weights @ self.fit.means

    @property
    def precision(self) -> np.ndarray:
        """The precision of the differences, if a cell mean had variance 1."""
        return self.fit.model.regression.precision[1:, 1:]

    @property
    def residuals(self) -> np.ndarray:
        """The residuals, by cell and endpoint."""
        return self.fit.residuals

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return self.fit.model.regression.df

    def select_endpoint(self, index: int) -> DoseEffects:
        """Return the effects of the endpoint at `index` alone."""
        return replace(self, fit=self.fit.select_endpoint(index))

    def compute_variance(self, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance of `contrast @ differences` and its df, for each endpoint."""
        estimate = self.fit.estimate(contrast @ self.weights)
        return estimate.se**2, estimate.df

    def compute_plate_robust_variance(self, contrast: np.ndarray) -> tuple[float, float]:
        """Return the variance of `contrast @ differences` for a single endpoint, and its df.

        Where plates differ by more than their animals explain, it is clustered on plates.
        """
        (within,), (df,) = self.compute_variance(contrast)
        if self.design.unit != "animal" or not self.plates.any():
            return within, df
        scores, plate_df = self.fit.compute_scores(contrast @ self.weights, self.plates)
        if not ((between := float((scores**2).sum())) > within and plate_df >= 0.5):
            return within, df
        # Satterthwaite's approximation, in which the excess variance has the plates' df.
        return between, between**2 / ((between - within) ** 2 / plate_df + within**2 / df)


def estimate_dose_effects(values: np.ndarray, animals: pd.DataFrame) -> DoseEffects:
    """Return each dose minus the lowest, for each column of `values`.

    `animals` has `dose`, with two values or more, besides the columns of `infer_design`. Rows of
    one unit and dose are averaged, and the means regressed on dose, blocks and covariates.
    """
    row_doses = animals["dose"].to_numpy(float)
    design = infer_design(animals, row_doses > row_doses.min())
    doses = np.unique(row_doses[design.is_used])
    levels, contrasts = doses.searchsorted(row_doses), np.eye(len(doses))[1:]
    contrasts[:, 0] = -1
    model = build_model(animals, design, levels, contrasts, get_covariates(animals))
    regression, levels = model.regression, levels[design.is_used]
    counts = np.array([len(np.unique(design.units[levels == n])) for n in range(len(doses))])

    note = ""
    if not regression.is_estimable(contrasts):
        note = CONFOUNDED_NOTE.format("doses")
    elif regression.df < 2 or ((design.unit == "animal" or design.is_paired) and counts.min() < 2):
        note = f"No p-value: there are too few {UNIT_PLURALS[design.unit]} at each dose."
    plates = encode_levels(encode_levels(animals["plate"])[design.is_used][regression.first_rows])
    weights = regression.compute_weights(contrasts)
    return DoseEffects(model.fit(values), doses, counts, weights, plates, note)
