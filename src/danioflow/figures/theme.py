"""The style that all figures share, and how they are saved."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

# Okabe and Ito's colours, then Paul Tol's muted ones: both are safe for colour-blind readers.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#000000"),
)
DARK_PERIOD_COLOUR = "#E2E2E2"
WIDTH_IN = 7.2  # two columns of a journal

_STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # positioning a title automatically takes a sixth of the render time
    "axes.formatter.useoffset": False,  # tick labels are absolute values, without an offset
    "axes.formatter.limits": (-9, 10),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a user's label is literal text
    "pdf.fonttype": 42,  # text stays editable
    "svg.fonttype": "none",
    "svg.hashsalt": "danioflow",
    "savefig.dpi": 200,
}
_UNDATED_METADATA = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def create_figure(height_in: float, width_in: float = WIDTH_IN) -> Figure:
    """Create an empty figure of this size in inches. Avoiding pyplot halves a job's start-up."""
    mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
    return Figure(figsize=(width_in, height_in), layout="constrained")


def assign_colours(groups: Sequence[str]) -> dict[str, str]:
    """Assign the colours of the palette to `groups` in order."""
    return {group: PALETTE[index % len(PALETTE)] for index, group in enumerate(groups)}


def save_figure(figure: Figure, paths: Iterable[str | Path]) -> None:
    """Write `figure` to each of `paths`, in the format of its suffix, with reproducible bytes."""
    if figure.axes and (engine := figure.get_layout_engine()):
        engine.execute(figure)
    figure.set_layout_engine(None)  # compute the layout once, not for each format
    for path in paths:
        figure.savefig(path, metadata=_UNDATED_METADATA.get(Path(path).suffix))
