"""The second engine: the same model by R's lme4, through pymer4. It needs envs/lme4.yaml."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import gammaln

from danioflow.core.errors import InputError
from danioflow.stats.glmm.counts import Counts
from danioflow.stats.glmm.engine import Optimum, fit_with_engine
from danioflow.stats.glmm.result import GlmmFit

# glmer's defaults stop up to 0.05 standard errors short of the maximum with crossed factors.
R_CONTROL = """lme4::glmerControl(
    optimizer = "bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-8, maxfun = 1e5),
    calc.derivs = FALSE, check.conv.singular = "ignore", check.nobs.vs.nlev = "ignore",
    check.nobs.vs.nRE = "ignore", check.scaleX = "ignore")"""

R_EXTRACT_RESULTS = """function(model, factors) list(
    coefficients = lme4::fixef(model),
    covariance = as.matrix(vcov(model, use.hessian = FALSE)),
    variances = sapply(lme4::VarCorr(model)[factors], c),
    modes = lapply(lme4::ranef(model, condVar = FALSE)[factors], function(modes) modes[[1]]),
    loglik = as.numeric(logLik(model)),
    status = model@optinfo$conv$opt)"""


def fit_matrix_lme4(
    design: pd.DataFrame, y: np.ndarray, factors: Mapping[str, np.ndarray]
) -> GlmmFit:
    """Fit `y` to `design` and `factors` as `laplace.fit_matrix` does, and return the fit.

    The covariance is lme4's, which is conditional on the variances.
    """
    return fit_with_engine(_run_glmer, design, y, factors)


def _run_glmer(counts: Counts, initial_coefficients: np.ndarray) -> Optimum | None:
    """Fit `counts` with glmer, which chooses its own starting values. None on failure."""
    try:
        import polars as pl
        from pymer4.tidystats import glmer
        from rpy2.rinterface_lib.embedded import RRuntimeError
        from rpy2.robjects import StrVector, r
    except ImportError as error:
        raise InputError(
            f"the lme4 engine needs {error.name}: run with `--sdm conda`, or use the default engine"
        ) from error

    # R sees only these names, never the user's.
    terms = {f"x{i}": column[counts.design_row] for i, column in enumerate(counts.design.T)}
    levels = {f"g{i}": level[counts.cell] for i, level in enumerate(counts.cell_levels.values())}
    failures = counts.trials - counts.successes
    table = pl.DataFrame({"yes": counts.successes, "no": failures, **terms, **levels})
    right_side = " + ".join([*terms, *(f"(1|{name})" for name in levels)])
    try:
        model = glmer(
            f"cbind(yes, no) ~ 0 + {right_side}", table, family="binomial", control=r(R_CONTROL)
        )
        get_result = r(R_EXTRACT_RESULTS)(model, StrVector(list(levels))).rx2
    except RRuntimeError:  # lme4 raises if its iterations fail; R has printed the reason
        return None
    if get_result("status")[0]:
        return None
    # lme4 includes the binomial coefficients, which the likelihood of single responses lacks.
    log_binomial = (
        gammaln(counts.trials + 1) - gammaln(counts.successes + 1) - gammaln(failures + 1)
    )
    return Optimum(
        np.array(get_result("coefficients")),
        np.linalg.cholesky(np.array(get_result("covariance"))),
        np.array(get_result("variances")),
        [np.array(modes) for modes in get_result("modes")],
        get_result("loglik")[0] - log_binomial.sum(),
    )
