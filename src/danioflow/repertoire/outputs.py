"""The figures and tables of `repertoire`, with their captions."""

from danioflow.report.specs import FigureSpec, TableSpec

CLUSTER_FIGURES = (
    FigureSpec("examples", "Typical tracks of each cluster. The dotted circle is the inner area."),
    FigureSpec("profiles", "Each cluster's median of each feature."),
    FigureSpec("shares", "Each animal's share of time in each state. A bar marks the group mean."),
    FigureSpec(
        "ethogram", "Each animal's state, window by window. In the legend, n counts windows."
    ),
)
PAPER_FIGURES = (
    FigureSpec(
        "distributions",
        "Histograms of the twelve features of the moving windows, with a smoothed outline.",
    ),
    FigureSpec(
        "internal",
        "Connectivity, silhouette width and Dunn index of the 49 candidates, as in the paper.",
    ),
    FigureSpec(
        "stability",
        "Stability of each candidate when one feature at a time is left out (APN, AD, ADM and "
        "FOM), as in the paper.",
    ),
    FigureSpec(
        "dendrogram",
        "The top of the UPGMA tree, as in the paper, above the number of windows in each branch.",
    ),
)
PAPER_EXAMPLES_FIGURE = FigureSpec(
    "paper_examples", "Typical tracks of the clusters that the paper's method ranks first."
)
TABLES = (
    TableSpec("clusters", "The clusters", max_open_rows=51),
    TableSpec("comparisons", "Comparisons: a minus b in share of time"),
    TableSpec("groups", "Each group's mean share of time"),
    TableSpec("profiles", "Each cluster's features"),
    TableSpec(
        "ranking", "The recommended candidates, by default and as in the paper", max_open_rows=4
    ),
    TableSpec("aggregation", "The paper's ranking by cross-entropy, and its exact solution"),
    TableSpec(
        "top_ranked", "The best candidates by each measure (the paper's Table I)", max_open_rows=7
    ),
    TableSpec(
        "candidates",
        "How many of each candidate's clusters are separated, and stable under resampling",
        headings={
            "apart": "separated",
            "agreement": "adjusted Rand index",
            "least_apartness": "lowest separation score",
            "joined_apartness": "highest merged score",
            "least_recovery": "lowest recovery",
        },
    ),
    TableSpec("validation", "The seven measures of every candidate"),
    TableSpec("mixtures", "The Gaussian mixtures", headings={"bic": "BIC"}),
    TableSpec("wells", "The wells"),
    TableSpec("animals", "Excluded animals"),
)
