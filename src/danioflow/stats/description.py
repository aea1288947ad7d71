"""The sentences on the design model that the sections of the report share."""

import pandas as pd

from danioflow.core.errors import format_list
from danioflow.stats.design import UNIT_PLURALS
from danioflow.stats.model import POSITION_PHRASE


def describe_tests(tests: pd.DataFrame) -> str:
    """Return the Methods sentences on the errors of `tests`, from its unit, design and outliers."""
    sentences = []
    if (tests["unit"] == "animal").any():
        sentences.append(
            "With the animal as the unit, standard errors were cluster-robust (CR2, with "
            "Satterthwaite's degrees of freedom), and corrected for skewed values in groups of "
            "unequal size."
        )
    if any(POSITION_PHRASE in design for design in tests["design"].dropna().unique()):
        sentences.append(
            "Where groups filled rows or columns, the model had a fixed effect of the plate's edge "
            "and random effects of row and column."
        )
    if (tests["outliers"].fillna("") != "").any():
        sentences.append(
            "Isolated values more than 6 SD from their group's median, and beyond all other "
            "values, were winsorised."
        )
    return " ".join(sentences)


def describe_replicates(estimates: pd.DataFrame, subject: str) -> str:
    """Return a sentence that lists one test's rows of `estimate_replicates`.

    `subject` says what is estimated, as in "in amount".
    """
    plural = UNIT_PLURALS[estimates["heterogeneity_factor"].iloc[0]]
    items = (f"{row.block} {row.estimate:+.3g}" for row in estimates.itertuples())
    return f"The {plural} disagree beyond chance {subject}: {format_list(items, 8)}."
