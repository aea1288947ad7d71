"""Control of the false discovery rate."""

import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.05


def adjust_p_values(p_values: ArrayLike) -> np.ndarray:
    """Return `p_values` adjusted as one family. NaN stays NaN, and does not count as a test."""
    from statsmodels.stats.multitest import fdrcorrection  # takes 0.5 s, so only when needed

    adjusted = np.array(p_values, dtype=float)
    is_tested = ~np.isnan(adjusted)
    adjusted[is_tested] = fdrcorrection(adjusted[is_tested])[1]
    return adjusted
