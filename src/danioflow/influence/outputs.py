"""The figures and tables of `influence`, with their captions, in the order of the report."""

from danioflow.report.specs import MAX_OPEN_ROWS, FigureSpec, TableSpec

MAX_NETWORKS = 24  # trials in the figure `network`
LINK_KEYS = ("recording", "source", "target")
LINK_RESULTS = ("te_bits", "p", "p_adjusted", "delay_s")
_LINK_HEADINGS = {"te_bits": "bits", "delay_s": "peak delay (s)"}

FIGURES = (
    FigureSpec(
        "directions",
        "Transfer entropy from source to target. A line joins a fish's two directions. The "
        "paper's values include a bias that differs by direction.",
    ),
    FigureSpec(
        "network",
        "The significant links in each trial, as arrows from source to target, with each animal's "
        "leadership. A wider arrow is a stronger link.",
    ),
    FigureSpec(
        "delays",
        "Mean effective transfer entropy from source to target, at each delay that is estimated "
        "for at least three quarters of the links.",
    ),
    FigureSpec("trajectories", "The trajectories in the first trial of each group."),
    FigureSpec("series", "The normalised time series at the start of each group's first trial."),
    FigureSpec(
        "sweep",
        "The paper's difference between the directions, by sampling interval and number of bins, "
        "as the mean of the trials. The cross marks the values used.",
    ),
)
TABLES = (
    TableSpec(
        "tests", "Tests across trials, in bits from source to target", max_open_rows=MAX_OPEN_ROWS
    ),
    TableSpec("trials", "Each link, from source to target", headings=_LINK_HEADINGS),
    TableSpec(
        "estimators",
        "The linear (Gaussian) and nonlinear (binned) estimators",
        ("estimator", *LINK_KEYS, *LINK_RESULTS),
        _LINK_HEADINGS,
    ),
    TableSpec("leadership", "Leadership, in bits per step"),
    TableSpec("surrogates", "The paper's phase-shifted surrogates", headings=_LINK_HEADINGS),
    TableSpec("replicas", "The replicas' fitted paths"),
    TableSpec("animals", "Animals left out"),
)
