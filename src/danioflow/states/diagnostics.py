"""The table of decoded speeds, and the summaries of it that the figures show."""

import numpy as np
import pandas as pd
from scipy import special

from danioflow.states.decode import Decoder
from danioflow.states.recording_speeds import FILLED_COLUMNS
from danioflow.states.series import SpeedSeries, label_segments
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import select_analysed_rows
from danioflow.states.summary import STATE_NAMES, SelectedModel
from danioflow.stats.seeds import create_rng

MAX_CURVE_POINTS = 200
_MAX_LAG_STEPS = 20
_MAX_INFERRED_STEPS = 10  # without a speed, whose states follow from those around them
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2
_EXCERPT_COUNT, _SHOAL_EXCERPT_STEPS, _SINGLE_EXCERPT_STEPS, _MAX_EXCERPT_ANIMALS = 6, 10, 30, 6


def decode_speeds(
    speeds: pd.DataFrame,
    selected: SelectedModel,
    settings: StatesSettings,
    seed: int,
    jitter_speed: float = 0.0,
    filled: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the analysed rows of `speeds`, decoded under the `selected` model.

    The new columns are `segment`, the Viterbi `state`, the pseudo-`residual` (randomized by `seed`
    up to `jitter_speed`) and four per state. `p_fast` is the probability of that state. The others
    are expected counts: `steps_fast` in it, `at_risk_fast` of those that have a next step, and
    `leave_fast` exits. They include the adjacent gap, with its speeds in `filled`: otherwise a
    tracker that loses resting animals would make them fast.
    """
    rows, names = select_analysed_rows(speeds), STATE_NAMES[selected.model]
    floor = SpeedSeries.from_table(rows, settings.floor).floor
    series, indices, owners = _insert_missing_steps(rows, filled, floor)
    decoder = Decoder(selected.parameters, series, jitter_speed)
    decoded = {
        "segment": label_segments(rows),
        "state": pd.Categorical.from_codes(decoder.viterbi()[indices] - 1, names),
        "residual": decoder.compute_pseudo_residuals(create_rng(seed, "residuals"))[indices],
    }
    posteriors, exits = decoder.posteriors, decoder.compute_exit_probabilities()
    counts = {
        "steps": posteriors,
        "at_risk": posteriors * np.isfinite(exits),
        "leave": np.nan_to_num(exits),
    }
    decoded |= {f"p_{name}": posteriors[indices, state] for state, name in enumerate(names)}
    decoded |= {
        f"{prefix}_{name}": np.bincount(owners, values[:, state])
        for prefix, values in counts.items()
        for state, name in enumerate(names)
    }
    keys = ["recording", "animal", "trial", "tick", "time_s"]
    rows = rows.filter([*keys, "x", "y", "speed", "neighbour_speed"])
    return rows.assign(**decoded).reset_index(drop=True)


def _insert_missing_steps(
    rows: pd.DataFrame, filled: pd.DataFrame | None, floor: float
) -> tuple[SpeedSeries, np.ndarray, np.ndarray]:
    """Return the series of the speed table's `rows` and `filled`, continued across short gaps.

    Also return the index in it of each of `rows`, and for each of its steps the row that it follows
    or, at the start of a trial, precedes. The chain restarts after a suspected swap.
    """
    steps = rows.filter(FILLED_COLUMNS).assign(row=np.arange(len(rows)))
    if filled is not None:
        steps = pd.concat([steps, filled[filled["trial"].isin(rows["trial"])]], ignore_index=True)
    steps = steps.sort_values(["trial", "tick"], ignore_index=True)
    spans, is_same = np.diff(steps["tick"]), np.diff(steps[["trial", "swap_count"]], axis=0) == 0
    is_linked = is_same.all(axis=1) & (spans <= _MAX_INFERRED_STEPS + 1)
    sizes = np.append(np.where(is_linked, spans, 1), 1)
    starts, values = sizes.cumsum() - sizes, np.full((2, sizes.sum()), np.nan)
    values[:, starts] = steps.reindex(columns=["speed", "neighbour_speed"]).T
    edges = np.concatenate([[0], starts[1:][~is_linked], [sizes.sum()]])
    series = SpeedSeries(values[0], values[1] if "neighbour_speed" in rows else None, edges, floor)
    by_trial = steps.groupby("trial")["row"]
    owners = by_trial.ffill().fillna(by_trial.bfill()).to_numpy(int)
    return series, starts[np.argsort(steps["row"].to_numpy())[: len(rows)]], owners.repeat(sizes)


def summarize_residuals(decoded: pd.DataFrame) -> pd.DataFrame:
    """Return the normal Q-Q plot of the residuals in `decoded`, and their autocorrelation.

    The autocorrelation uses only pairs within a segment, and has a 95% band under independence.
    """
    residual, segment = decoded["residual"].to_numpy(), decoded["segment"].to_numpy()
    max_score = -special.ndtri(max(0.5 / len(residual), 1e-4))
    normal = np.linspace(-max_score, max_score, min(MAX_CURVE_POINTS, len(residual)))
    rows = [
        ("quantile", x, y, x, x)
        for x, y in zip(normal, np.quantile(residual, special.ndtr(normal)), strict=True)
    ]
    scores = (residual - residual.mean()) / residual.std()
    for lag in range(1, _MAX_LAG_STEPS + 1):
        if (same_segment := segment[lag:] == segment[:-lag]).any():
            half_width = special.ndtri(0.975) / np.sqrt(same_segment.sum())
            correlation = (scores[lag:] * scores[:-lag])[same_segment].mean()
            rows.append(("autocorrelation", lag, correlation, -half_width, half_width))
    return pd.DataFrame(rows, columns=["check", "x", "value", "expected_low", "expected_high"])


def sample_track_excerpts(decoded: pd.DataFrame) -> pd.DataFrame:
    """Return short excerpts of track from throughout `decoded`, chosen regardless of content."""
    is_social, excerpts = "neighbour_speed" in decoded, {}
    step_count = _SHOAL_EXCERPT_STEPS if is_social else _SINGLE_EXCERPT_STEPS
    # Even spacing would select the same time in each of several recordings of equal length.
    fractions = np.sort(np.arange(1, _EXCERPT_COUNT + 1) * _INVERSE_GOLDEN_RATIO % 1)
    for anchor in decoded.iloc[(fractions * len(decoded)).astype(int)].itertuples():
        rows = decoded[decoded["recording"] == anchor.recording]
        first_tick = min(anchor.tick, rows["tick"].max() - step_count + 1)
        rows = rows[rows["tick"].between(first_tick, first_tick + step_count - 1)]
        distance = np.hypot(rows["x"] - anchor.x, rows["y"] - anchor.y)
        nearest = distance.groupby(rows["animal"]).min().nsmallest(_MAX_EXCERPT_ANIMALS).index
        rows = rows[rows["animal"].isin(nearest if is_social else [anchor.animal])]
        excerpts[rows.index[0]] = rows  # the key removes duplicates, which short recordings give
    columns = ["excerpt", "recording", "animal", "segment", "time_s", "x", "y", "state"]
    return pd.concat(rows.assign(excerpt=n) for n, rows in enumerate(excerpts.values(), 1))[columns]


def extract_time_course(decoded: pd.DataFrame) -> pd.DataFrame:
    """Return the speeds, states and probabilities at the start of the longest segment."""
    rows = decoded[decoded["segment"] == np.bincount(decoded["segment"]).argmax()]
    return rows.head(MAX_CURVE_POINTS).filter(
        regex="^(recording|animal|time_s|.*speed|state|p_.*)$"
    )
