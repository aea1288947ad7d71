"""The figures and tables of `states`, with their captions, in the order of the report."""

from danioflow.report.specs import MAX_OPEN_ROWS, FigureSpec, TableSpec

OCCUPANCY_FIGURE = FigureSpec(
    "occupancy",
    "Each animal's proportion of time and mean dwell time in each state. Bars are group means. An "
    "animal that never enters a state has no dwell time in it.",
)
DISTRIBUTIONS_FIGURE = FigureSpec(
    "distributions",
    "The cumulative distribution of speed in each Viterbi state, at the analysed step and at the "
    "steps of the sensitivity check.",
)
TRACKS_FIGURE = FigureSpec(
    "tracks", "Excerpts of track, marked by Viterbi state. Marker size increases with time."
)
PROBABILITIES_FIGURE = FigureSpec(
    "probabilities", "One animal's speeds by Viterbi state, and the probability of each state."
)
PERMUTATIONS_FIGURE = FigureSpec(
    "permutations",
    "The gain in AIC from a social state (dashed), against its null distribution with shifted or "
    "shuffled neighbours.",
)
PARAMETERS_FIGURE = FigureSpec(
    "parameters",
    "Each model's estimates, with 95% confidence intervals. State 1 is fast, 2 slow and 3 social; "
    "p_12 is the probability of a transition from 1 to 2, and zero_1 that of no movement in "
    "state 1.",
)
ROBUSTNESS_FIGURE = FigureSpec(
    "robustness",
    "The parameters refitted without 30% of the speeds, and their estimates from all speeds "
    "(dashed).",
)
RESIDUALS_FIGURE = FigureSpec(
    "residuals",
    "Normal Q-Q plot and autocorrelation of the pseudo-residuals. If the model is correct, they "
    "follow the grey line, and their autocorrelation stays in the grey band.",
)
FIGURES = (
    *(OCCUPANCY_FIGURE, DISTRIBUTIONS_FIGURE, TRACKS_FIGURE, PROBABILITIES_FIGURE),
    *(PERMUTATIONS_FIGURE, PARAMETERS_FIGURE, ROBUSTNESS_FIGURE, RESIDUALS_FIGURE),
)

TABLES = (
    TableSpec(
        "models",
        "The models compared by AIC",
        ("model", "loglik", "aic", "delta_aic", "parameters", "speeds", "floor", "converged"),
        {"aic": "AIC"},
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "tests",
        "The tests of the social state, by default and as in the paper",
        ("method", "delta_aic", "p", "as_large", "permutations", "speeds"),
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "contrasts",
        "Contrasts: a minus b in proportion of time and in dwell time",
        (
            *("a", "b", "within", "minus_within", "endpoint", "estimate", "ci_low", "ci_high"),
            *("p", "p_adjusted", "unit", "n_a", "n_b"),
        ),
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec("parameters", "Parameters, with 95% confidence intervals"),
    TableSpec("groups", "Each group's proportion of time and dwell time"),
    TableSpec(
        "steps",
        "The models at other steps",
        ("step_s", "model", "aic", "delta_aic"),
        {"aic": "AIC"},
    ),
    TableSpec("animals", "Animals left out"),
)
