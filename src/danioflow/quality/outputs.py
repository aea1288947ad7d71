"""The figures and tables of `quality`, with their captions."""

from danioflow.report.specs import FigureSpec, TableSpec

# In results/qc/RECORDING/.
CHECKS_FIGURE = FigureSpec(
    "checks",
    "(a) Each animal's mean activity and (b) its lost frames or bins, with a letter for each flag. "
    "(c) Each animal's activity over time, and (d) their mean, with dark periods shaded.",
)
TRAJECTORIES_FIGURE = FigureSpec("trajectories", "The trajectory of each animal.")
CHECKS_TABLE = TableSpec("checks", "Each animal")
LIGHT_TABLE = TableSpec("light", "Each change of the light")

# In results/qc/.
RECORDINGS_FIGURE = FigureSpec(
    "recordings",
    "Lost data in each recording, and the edge and plate effects of plates, with 95% confidence "
    "intervals. Orange: flagged.",
)
RECORDINGS_TABLE = TableSpec(
    "recordings", "Each recording, with a link to its page of checks", max_open_rows=20
)
ANIMALS_TABLE = TableSpec("animals", "Animals left out or flagged")

# In results/.
METADATA_TABLE = TableSpec("recordings", "What was read")
