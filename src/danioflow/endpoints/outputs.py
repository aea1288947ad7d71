"""The figures and tables of `endpoints`, with their captions."""

from danioflow.report.specs import MAX_OPEN_ROWS, FigureSpec, TableSpec

FINGERPRINT_FIGURE = FigureSpec(
    "fingerprint",
    "Each group against its control in every endpoint, in standard deviations between the animals "
    "of a plate. An empty cell has no value. With many groups, single periods are in the CSV file "
    "only.",
)
VALUES_FIGURE = FigureSpec(
    "values",
    "The endpoints that vary: a dot for each animal, with each group's mean and 95% interval, "
    "adjusted as the tests are. Numbers above the dots give n where it differs between strips.",
)
REPLICATES_FIGURE = FigureSpec(
    "replicates",
    "The differences on which plates or clutches disagree beyond chance: each one's estimate and "
    "the pooled one, with 95% intervals and the n of the two groups.",
)

# Columns of these tables that hold text, besides those that `tables.read_csv` knows.
LABEL_COLUMNS = (
    *("duplicate_of", "caveat", "test"),
    *("measure", "phase", "value_unit", "transform", "normalise"),
)
_HEADINGS = {
    "value_unit": "in",
    "effect_size": "Hedges' g",
    "heterogeneity_p_adjusted": "adjusted p of disagreement",
    "duplicate_of": "same finding as",
    "f": "F",
    "df_effect": "df of the term",
    "winsorized": "tested as",
}
ANIMALS_TABLE = TableSpec("animals", "Animals left out")
DEFINITIONS_TABLE = TableSpec("definitions", "Definitions", ("column", "unit", "definition"))
TABLES = (
    TableSpec(
        "comparisons",
        "Comparisons: a minus b, in order of p-value",
        (
            *("a", "b", "within", "minus_within", "endpoint", "estimate", "ci_low", "ci_high"),
            *("value_unit", "effect_size", "p_adjusted", "unit", "n_a", "n_b", "duplicate_of"),
        ),
        _HEADINGS,
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "factorial",
        "Main effects and interaction",
        ("endpoint", "term", "test", "f", "df_effect", "df", "p_adjusted", "unit", "note"),
        _HEADINGS,
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "replicates",
        "Replicates that disagree: a minus b in each plate or clutch, and pooled",
        (
            *("a", "b", "within", "endpoint", "block", "estimate", "ci_low", "ci_high"),
            *("value_unit", "effect_size", "n_a", "n_b", "heterogeneity_p_adjusted"),
        ),
        _HEADINGS,
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec(
        "outliers",
        "Outliers",
        ("recording", "animal", "group", "second", "endpoint", "value", "winsorized", "value_unit"),
        _HEADINGS,
        max_open_rows=MAX_OPEN_ROWS,
    ),
    TableSpec("groups", "Each group's means", headings=_HEADINGS),
    TableSpec(
        "sample_size", "Sample sizes for one test in the next experiment", headings=_HEADINGS
    ),
    TableSpec("values", "Each animal's endpoints"),
    DEFINITIONS_TABLE,
    ANIMALS_TABLE,
)
