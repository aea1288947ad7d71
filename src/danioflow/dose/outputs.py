"""The figures and tables of `dose`, with their captions."""

from danioflow.endpoints.outputs import ANIMALS_TABLE, DEFINITIONS_TABLE
from danioflow.report.specs import MAX_OPEN_ROWS, FigureSpec, TableSpec

CURVES_FIGURE = FigureSpec(
    "curves",
    "Each endpoint against the dose: each animal, and each dose's mean, adjusted for plates and "
    "covariates, with the 95% interval of its difference from the control. A curve is fitted only "
    "where there is a response; a dotted line marks its EC50. A cross marks an outlier, at "
    "its winsorised value. Endpoints that respond come first, "
    "and the CSV file also has those that do not fit on the page.",
)
POTENCY_FIGURE = FigureSpec(
    "potency",
    "The EC50 and benchmark concentration of each responding endpoint, with 95% intervals. An "
    "arrow means that the doses set no limit.",
)

TABLES = (
    TableSpec(
        "potency",
        "EC50 and benchmark concentration (BMC), with 95% intervals",
        (
            *("endpoint", "within", "shape", "p_adjusted", "ec50", "ec50_low", "ec50_high"),
            *("bmc", "bmc_low", "bmc_high", "note"),
        ),
        {
            **{"ec50": "EC50", "ec50_low": "EC50 from", "ec50_high": "EC50 to"},
            **{"bmc": "BMC", "bmc_low": "BMC from", "bmc_high": "BMC to"},
        },
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "tests",
        "The trend for each step of dose, and each dose minus the control",
        (
            *("endpoint", "test", "a", "within", "minus_within", "estimate", "ci_low", "ci_high"),
            *("p_adjusted", "unit", "n_a", "n_b", "note"),
        ),
    ),
    TableSpec(
        "replicates",
        "Each plate's or clutch's own trend, where they disagree",
        ("endpoint", "within", "block", "estimate", "ci_low", "ci_high", "n_a", "n_b"),
        max_open_rows=MAX_OPEN_ROWS,
    ),
    DEFINITIONS_TABLE,
    ANIMALS_TABLE,
)
