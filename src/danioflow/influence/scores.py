"""Summaries of the table of links: by animal, by direction and by delay."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from danioflow.influence.outputs import LINK_KEYS
from danioflow.influence.summary import FOCAL, OTHER_FISH, ROLE_LABELS, InfluenceSummary
from danioflow.stats.fdr import ALPHA
from danioflow.study.model import TRACK_ID_COLUMNS

_ENDPOINT_DEFINITIONS = {
    "influence_in": "Mean effective transfer entropy from the other animals to this one.",
    "influence_out": "Mean effective transfer entropy from this animal to the others.",
    "leadership": "influence_out minus influence_in: above 0, it leads more than it follows.",
}


def build_score_tables(
    links: pd.DataFrame, profiles: pd.DataFrame, summary: InfluenceSummary
) -> dict[str, pd.DataFrame]:
    """Return the tables derived from `links` (trials.csv) and `profiles`, by file name.

    `network` has the default method's links that are significant after adjustment within their
    trial, and `endpoints` the leadership of the focal animals in long form.
    """
    default = links[links["method"] == "default"]
    default = default.assign(is_significant=default["p_adjusted"] < ALPHA)
    leadership = _build_leadership_table(default)
    focal = leadership[leadership["role"] == FOCAL]
    return {
        "directions": _build_direction_table(links, summary),
        "delays": build_delay_table(profiles, summary),
        "network": default.loc[
            default["is_significant"], [*LINK_KEYS, "te_bits", "delay_s", "p", "p_adjusted"]
        ],
        "leadership": leadership,
        "endpoints": focal.melt(TRACK_ID_COLUMNS, list(_ENDPOINT_DEFINITIONS), "endpoint").assign(
            unit=f"bits per {summary.step_s:.3g} s step",
            definition=lambda table: table["endpoint"].map(_ENDPOINT_DEFINITIONS),
        ),
    }


def _build_direction_table(links: pd.DataFrame, summary: InfluenceSummary) -> pd.DataFrame:
    """Return the mean bits from its partners and to them, for each focal fish and method.

    A partner counts only if both directions were measured, so that they stay paired.
    """
    bits = links.set_index(["method", *LINK_KEYS])["te_bits"].to_dict()
    rows = []
    for method in links["method"].unique():
        for recording, animal, group, label, partners in _iterate_partners(summary):
            pairs = np.array(
                [
                    [bits[method, recording, name, animal], bits[method, recording, animal, name]]
                    for name in partners
                ]
            )
            pairs = pairs[np.isfinite(pairs).all(axis=1)]
            means = pairs.mean(axis=0) if len(pairs) else (np.nan, np.nan)
            rows.append((method, recording, animal, group, label, *means))
    columns = [
        "method",
        *TRACK_ID_COLUMNS,
        "group",
        "partner",
        "from_partner_bits",
        "to_partner_bits",
    ]
    return pd.DataFrame(rows, columns=columns)


def _iterate_partners(summary: InfluenceSummary) -> Iterator[tuple[str, str, str, str, list[str]]]:
    """Yield recording, animal, group, partner label and partners, for each focal fish and label.

    The partners are the trial's stimuli and replicas, or without any the other fish.
    """
    for trial in summary.trials:
        for animal, group in trial.groups.items():
            partners: dict[str, list[str]] = {}
            stimuli = trial.list_mates(animal, trial.stimuli)
            for name in stimuli or trial.list_mates(animal, trial.roles):
                label = ROLE_LABELS[trial.roles[name]] if stimuli else OTHER_FISH
                partners.setdefault(label, []).append(name)
            yield from ((trial.recording, animal, group, *item) for item in partners.items())


def _build_leadership_table(links: pd.DataFrame) -> pd.DataFrame:
    """Return each animal's mean outgoing and incoming bits, and its counts of significant links."""
    outgoing, incoming = (
        links.rename(columns={end: "animal"}).groupby(TRACK_ID_COLUMNS, sort=False)
        for end in ("source", "target")
    )
    table = outgoing.agg(role=("source_role", "first"), influence_out=("te_bits", "mean"))
    return table.assign(
        influence_in=incoming["te_bits"].mean(),
        leadership=lambda table: table["influence_out"] - table["influence_in"],
        leads=outgoing["is_significant"].sum(),
        follows=incoming["is_significant"].sum(),
    ).reset_index()


def build_delay_table(profiles: pd.DataFrame, summary: InfluenceSummary) -> pd.DataFrame:
    """Return the mean effective bits in `profiles`, by group, pair of roles and delay."""
    groups = {
        (trial.recording, name): group
        for trial in summary.trials
        for name, group in trial.groups.items()
    }
    table = profiles.assign(
        group=[
            groups.get((recording, target), groups.get((recording, source)))
            for recording, source, target in profiles[list(LINK_KEYS)].itertuples(index=False)
        ],
        source=profiles["source_role"].map(ROLE_LABELS),
        target=profiles["target_role"].map(ROLE_LABELS),
        delay_s=(profiles["delay_s"].astype(float) / summary.step_s).round() * summary.step_s,
    ).round({"delay_s": 6})
    bits = table.groupby(["group", "source", "target", "delay_s"])["te_bits"]
    table = bits.agg(te_bits="mean", links="count").reset_index()
    # Fragmented tracks lack the long delays, where the mean of a few links could be a false peak.
    max_link_counts = table.groupby(["group", "source", "target"])["links"].transform("max")
    return table[table["links"] >= 0.75 * max_link_counts]
