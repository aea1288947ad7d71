"""The figures and tables of `response`, with their captions."""

from danioflow.report.specs import MAX_OPEN_ROWS, FigureSpec, TableSpec

RESPONSE_FIGURE = FigureSpec(
    "response",
    "The response. (a) The proportion of animals that moved. (b) The default model's probability"
    " of moving, over animals. (c) Mean activity.",
)
CONTRASTS_FIGURE = FigureSpec(
    "contrasts",
    "The odds of moving at the window's centre, as a ratio to the reference group, with 95%"
    " intervals. With a second factor, each of its levels has its own rows.",
)
AMOUNTS_FIGURE = FigureSpec(
    "amounts",
    "Each animal's mean activity, with each group's adjusted mean and 95% interval.",
)

_STATISTICS = ("estimate", "ci_low", "ci_high", "p_adjusted")
_F_TEST = ("F", "df1", "df2", "p")
TABLES = (
    TableSpec(
        "contrasts",
        "Contrasts: a minus b in log odds (time in minutes), and amount in its own unit",
        ("a", "b", "term", "unit", *_STATISTICS, "estimate_paper", "p_adjusted_paper"),
        {"estimate_paper": "paper's estimate", "p_adjusted_paper": "paper's adjusted p"},
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "interactions",
        "Contrasts within the second factor, and their differences",
        ("a", "b", "within", "minus_within", "term", *_STATISTICS),
    ),
    TableSpec(
        "factorial",
        "Main effects and interaction",
        ("term", "effect", "f", "df_effect", "df", "p_adjusted", "unit", "note"),
        {"f": "F"},
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "replicates",
        "Each plate's or clutch's own estimate, where they disagree",
        ("a", "b", "term", "block", *_STATISTICS, "n_a", "n_b"),
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec("groups", "Estimates for each group", headings={"se": "SE"}),
    TableSpec(
        "hotelling",
        "Hotelling's test, as in the paper",
        ("a", "b", "n_a", "n_b", "bins", "T2", *_F_TEST, "p_adjusted", "note"),
    ),
    TableSpec("manova", "MANOVA, as in the paper", ("term", "test", "statistic", *_F_TEST, "note")),
    TableSpec("animals", "Animals left out"),
)
