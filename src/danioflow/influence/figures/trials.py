"""Figures of single trials: their trajectories, their time series and their networks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from danioflow.figures.groups import wrap_label
from danioflow.figures.layout import create_panel_grid
from danioflow.figures.theme import assign_colours, create_figure
from danioflow.influence.outputs import MAX_NETWORKS
from danioflow.influence.summary import FOCAL, InfluenceSummary, Trial
from danioflow.stats.fdr import ALPHA

_MAX_SERIES_S = 120  # so that single oscillations are visible


def draw_trajectories(trajectories: pd.DataFrame, summary: InfluenceSummary) -> Figure:
    """Draw a panel for each trial in `trajectories`, with a line for each animal."""
    trials = _select_trials(trajectories, summary)
    figure, grid = create_panel_grid(len(trials), 2 if len(trials) <= 2 else 3, 3.4)
    for axes, trial in zip(grid, trials, strict=True):
        _draw_lines(axes, trajectories, trial, ["x", "y"], linewidth=0.4, alpha=0.8)
        axes.set_aspect("equal", adjustable="datalim")
        axes.yaxis.set_inverted(trial.info.y_direction == "down")  # as filmed
        axes.set(xlabel=f"x ({summary.length_unit})", ylabel=f"y ({summary.length_unit})")
        axes.set_title(_format_title(trial, summary, 24), fontsize=8)
        _add_legend(
            axes, trial, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.5, ncols=2
        )
    return figure


def draw_series(series: pd.DataFrame, summary: InfluenceSummary) -> Figure:
    """Draw the start of the normalised `series`, with a panel for each trial."""
    trials = _select_trials(series, summary)
    max_animals = max(len(trial.roles) for trial in trials)
    figure = create_figure(0.4 + max(1.6, 0.5 + 0.16 * min(max_animals, 10)) * len(trials))
    start_s = series.groupby("recording")["time_s"].transform("min")
    series = series[series["time_s"] <= start_s + _MAX_SERIES_S]
    for axes, trial in zip(figure.subplots(len(trials), squeeze=False).flat, trials, strict=True):
        _draw_lines(axes, series, trial, ["time_s", "normalised"], linewidth=0.8)
        axes.set(ylim=(-1.05, 1.05), ylabel=f"{summary.quantity.capitalize()}\n(normalised)")
        axes.set_title(_format_title(trial, summary, 70))
        _add_legend(
            axes, trial, loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + (max_animals > 10)
        )
    axes.set_xlabel("Time (s)")
    return figure


def draw_networks(
    network: pd.DataFrame, leadership: pd.DataFrame, summary: InfluenceSummary
) -> Figure:
    """Draw each trial's animals with their `leadership`, and an arrow for each link in `network`.

    Arrow widths are on one scale in all trials.
    """
    trials = summary.trials[:MAX_NETWORKS]
    max_animals = max(len(trial.roles) for trial in trials)
    figure, grid = create_panel_grid(len(trials), *((3, 1.4) if max_animals == 2 else (2, 3.0)))
    scores = leadership.set_index(["recording", "animal"])["leadership"]
    network = network.assign(linewidth=0.4 + 2.4 * network["te_bits"] / network["te_bits"].max())
    for axes, trial in zip(grid, trials, strict=True):
        positions = _draw_nodes(axes, trial, scores[trial.recording], max_animals)
        for link in network[network["recording"] == trial.recording].itertuples():
            axes.add_patch(
                FancyArrowPatch(
                    positions[link.source],
                    positions[link.target],
                    arrowstyle="-|>",
                    connectionstyle="arc3,rad=0.12",
                    mutation_scale=11,
                    shrinkA=8,
                    shrinkB=8,
                    linewidth=link.linewidth,
                    color="0.25",
                )
            )
        axes.set(xlim=(-2, 2), ylim=(-1.5, 1.5) if max_animals > 2 else (-1.3, 0.5))
        axes.set_axis_off()
        axes.set_title(_format_title(trial, summary, 30), fontsize=8)
    figure.set_figheight(figure.get_figheight() + 0.6)
    figure.supxlabel(
        f"Arrows run from source to target (false discovery rate {ALPHA:.0%}).\n"
        "Numbers: leadership, in bits per step.",
        fontsize=8,
    )
    return figure


def _draw_nodes(
    axes: Axes, trial: Trial, scores: pd.Series, max_animals: int
) -> dict[str, tuple[float, float]]:
    """Draw the animals of `trial` on a circle, with their `scores`. Return their positions."""
    angles = np.pi + 2 * np.pi * np.arange(len(trial.roles)) / len(trial.roles)
    positions = {
        name: (np.cos(angle), -np.sin(angle))
        for name, angle in zip(trial.roles, angles, strict=True)
    }
    for name, colour in _assign_colours(trial).items():
        axes.plot(*positions[name], "o", color=colour, markersize=9)
        score = "no data" if np.isnan(scores[name]) else f"{scores[name]:+.2g}"
        x, y = positions[name] if max_animals > 2 else (0, -1)
        axes.annotate(
            f"{_format_animal(trial, name)}\n{score}",
            positions[name],
            (9 * x, 9 * y),
            textcoords="offset points",
            ha="left" if x > 0.3 else "right" if x < -0.3 else "center",
            va="bottom" if y > 0.3 else "top" if y < -0.3 else "center",
            fontsize=7 if max_animals < 12 else 5,
        )
    return positions


def _select_trials(table: pd.DataFrame, summary: InfluenceSummary) -> list[Trial]:
    """Return the trials that have rows in `table`, in its order."""
    trials = {trial.recording: trial for trial in summary.trials}
    return [trials[name] for name in table["recording"].unique()]


def _format_title(trial: Trial, summary: InfluenceSummary, width: int) -> str:
    groups = ", ".join(dict.fromkeys(trial.groups.values()))
    return wrap_label(trial.recording + f" ({groups})" * bool(summary.compare), width, 3)


def _format_animal(trial: Trial, animal: str) -> str:
    role = trial.roles[animal]
    return wrap_label(animal, 14, 1) + ("" if role in (FOCAL, animal) else f" ({role})")


def _assign_colours(trial: Trial) -> dict[str, str]:
    return assign_colours(
        [*trial.stimuli, *(name for name in trial.roles if name not in trial.stimuli)]
    )


def _draw_lines(
    axes: Axes, table: pd.DataFrame, trial: Trial, columns: list[str], **style: Any
) -> None:
    """Plot two `columns` of `table` for each animal of `trial`, with a break at each gap."""
    trial_rows = table[table["recording"] == trial.recording]
    for name, colour in _assign_colours(trial).items():
        rows = trial_rows[trial_rows["animal"] == name]
        points = np.insert(
            rows[columns].to_numpy(float), np.flatnonzero(rows["after_gap"]), np.nan, 0
        )
        axes.plot(*points.T, color=colour, **style)


def _add_legend(axes: Axes, trial: Trial, **layout: Any) -> None:
    # The labels are set afterwards, because a legend hides one that starts with an underscore.
    legend = axes.legend(axes.lines, ["x"] * len(axes.lines), fontsize=7, handlelength=1, **layout)
    names = _assign_colours(trial)
    for text, line, name in zip(legend.texts, legend.get_lines(), names, strict=True):
        text.set_text(_format_animal(trial, name))
        line.set_linewidth(2)
