"""Usage: python glmm_gpboost.py DATA.csv REPEATS FACTOR...

Prints the CPU and wall seconds of gpboost's quickest fit, and its log-likelihood.
"""

import sys

import gpboost
import numpy as np
import pandas as pd
from timing import time_call

path, repeats, *factors = sys.argv[1:]
data = pd.read_csv(path)
groups = pd.get_dummies(data["group"], drop_first=True).to_numpy(float)
design = np.column_stack(
    [part * data["t"].to_numpy()[:, None] ** power for power in range(3) for part in (1, groups)]
)
logliks = []


def fit_model() -> None:
    # With its default solver and tolerance, gpboost stops short of the maximum.
    model = gpboost.GPModel(
        group_data=data[factors], likelihood="bernoulli_logit", matrix_inversion_method="cholesky"
    )
    model.fit(data["y"], design, params={"delta_rel_conv": 1e-12})
    model.get_coef(std_err=True)
    logliks.append(-model.get_current_neg_log_likelihood())


print(*time_call(fit_model, int(repeats))[:2], logliks[-1])
