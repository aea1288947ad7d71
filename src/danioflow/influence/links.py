"""Transfer entropy for every link (ordered pair of animals) of a trial, by each estimator."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from danioflow.influence.gaussian import Estimate, estimate_gaussian
from danioflow.influence.nonlinear import estimate_binned
from danioflow.influence.reference_method import estimate_paper_link
from danioflow.influence.replica import build_cycle_terms
from danioflow.influence.series import extract_bridged_series, subsample_frames
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.summary import Scale, Trial
from danioflow.influence.transitions import (
    MIN_TRANSITIONS,
    LagLimits,
    Transitions,
    build_transitions,
    label_event_phases,
)
from danioflow.motion.sampling import SampledPositions
from danioflow.motion.swaps import mask_swapped_steps
from danioflow.stats.fdr import ALPHA, adjust_p_values
from danioflow.stats.seeds import create_rng

type Row = dict[str, Any]

_KEY_COLUMNS = ["recording", "source", "target", "source_role", "target_role"]
_RESULT_COLUMNS = [
    *("te_bits", "p", "p_adjusted", "raw_bits", "delay_s", "step_s", "history_s"),
    *("longest_delay_s", "transitions", "given", "note"),
]
_UNTESTED = {
    "note": f"Both are tracked in too few steps; the default method needs {MIN_TRANSITIONS}."
}
# The binned estimator gets all its surrogates only if a screening test gives a small p-value.
_SCREENING_SURROGATES, _MAX_SCREENING_P = 99, 0.1


def build_link_tables(
    trials: Iterable[tuple[Trial, SampledPositions]],
    step_s: float,
    settings: InfluenceSettings,
    scale: Scale,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Return the tables of every link in `trials`, with p-values adjusted within each trial.

    `trials` has the default method, at `step_s`, and the paper's, at `scale`. `estimators` has the
    Gaussian and the binned estimator, and `profiles` the default's effective bits by delay.
    """
    rows, profiles = [], []
    for trial, frames in trials:
        for link, transitions in iterate_links(trial, frames, step_s, settings):
            labels = trial.recording, *link, *(trial.roles[name] for name in link)
            keys = dict(zip(_KEY_COLUMNS, labels, strict=True))
            rng = create_rng(seed, "influence", trial.recording, *link)
            results: dict[str, Row] = dict.fromkeys(["default", "binned"], _UNTESTED)
            if transitions is not None:
                gaussian, binned = _run_estimators(trial, transitions, settings.surrogates, rng)
                other_count = len(trial.list_mates(link[0], trial.animals)) - 1
                results["default"] = _summarise_estimate(gaussian, transitions, other_count)
                results["binned"] = _summarise_estimate(binned, transitions, other_count)
                bias = gaussian.bits.max() - gaussian.effective_bits
                profiles += [
                    keys | {"delay_s": round(delay * transitions.step_s, 6), "te_bits": bits - bias}
                    for delay, bits in enumerate(gaussian.bits, 1)
                ]
            paper = estimate_paper_link(frames, *link, scale, settings.surrogates, rng)
            results["paper"] = paper or _UNTESTED
            rows += [keys | {"method": method} | result for method, result in results.items()]

    table = pd.DataFrame(rows, columns=["method", *_KEY_COLUMNS, *_RESULT_COLUMNS])
    table = table.astype({"transitions": "Int64", "p": float})
    families = table.groupby(["method", "recording"])["p"]
    table["p_adjusted"] = families.transform(lambda p: adjust_p_values(p.to_numpy()))
    estimators = table[table["method"] != "paper"].rename(columns={"method": "estimator"})
    return {
        "trials": table[table["method"] != "binned"].sort_values("method", kind="stable"),
        "estimators": estimators.replace({"estimator": {"default": "gaussian"}}),
        "profiles": pd.DataFrame(profiles, columns=[*_KEY_COLUMNS, "delay_s", "te_bits"]),
    }


def iterate_links(
    trial: Trial, frames: SampledPositions, step_s: float, settings: InfluenceSettings
) -> Iterator[tuple[tuple[str, str], Transitions | None]]:
    """Yield each (source, target) of `trial` with its transitions, sampled every `step_s`.

    They are conditioned on the other animals and the events, and None if there are too few.
    """
    sampled = subsample_frames(frames, step_s)
    limits = LagLimits.from_seconds(sampled.step_s, settings.max_delay_s, settings.max_history_s)
    fitted = [trial.tracks.index(name) for name, fit in trial.replicas.items() if fit.extrapolated]
    has_swap = mask_swapped_steps(frames, [swap for swap in trial.swaps if swap[0] not in fitted])
    noise = trial.terms.resolution.noise
    # For an animal that is only conditioned on, an uncertain path costs less than lost transitions.
    series, conditioning_series = (
        {
            name: extract_bridged_series(
                frames, name, step_s, settings.variable, settings.axis, noise, mask
            )
            for name in names
        }
        for names, mask in ((tuple(trial.roles), has_swap), (trial.animals, None))
    )
    phases = label_event_phases(sampled.time_s, trial.events, limits)
    cycles = {name: build_cycle_terms(sampled, name, fit) for name, fit in trial.replicas.items()}
    for source, target in trial.list_links():
        others = {
            name: conditioning_series[name]
            for name in trial.list_mates(target, trial.animals)
            if name != source
        }
        transitions = build_transitions(
            series[source], series[target], others, phases, limits, cycles.get(target)
        )
        yield (source, target), transitions


def _run_estimators(
    trial: Trial, transitions: Transitions, min_surrogates: int, rng: np.random.Generator
) -> tuple[Estimate, Estimate]:
    """Return the Gaussian and the binned estimate of one link of `trial`."""
    link_count = len(trial.list_links())
    # Enough for a single true link to remain significant after the adjustment within its trial.
    surrogate_count = max(min_surrogates, round(2 * link_count / ALPHA))
    gaussian = estimate_gaussian(transitions, surrogate_count, rng)
    if (binned := estimate_binned(transitions, _SCREENING_SURROGATES, rng)).p <= _MAX_SCREENING_P:
        binned = estimate_binned(transitions, surrogate_count, rng)
    return gaussian, binned


def _summarise_estimate(estimate: Estimate, transitions: Transitions, other_count: int) -> Row:
    """Return the result columns of one link, whose tank has `other_count` more animals."""
    lags = {
        "delay_s": np.argmax(estimate.bits) + 1 if estimate.bits.any() else np.nan,
        "step_s": 1,
        "history_s": estimate.history,
        "longest_delay_s": len(estimate.bits),
    }
    animals, has_events = transitions.conditioning_animals, transitions.phases.shape[1] > 1
    skipped_count = other_count - len(animals)
    return {name: round(lag * transitions.step_s, 6) for name, lag in lags.items()} | {
        "te_bits": estimate.effective_bits,
        "p": estimate.p,
        "raw_bits": estimate.bits.max(),
        "transitions": len(transitions.future),
        "given": ", ".join([*animals, *["the events"] * has_events]),
        "note": f"Not conditioned on {skipped_count} that are mostly untracked."
        * bool(skipped_count),
    }
