"""A pool of animals, each measured once as a control and once as treated, in one study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from danioflow.endpoints.columns import EndpointColumn
from danioflow.simulate.artefacts import Artefact
from danioflow.simulate.invariance.pipeline import GROUPS, import_study
from danioflow.simulate.recording import ArrayRecording


class Pool(NamedTuple):
    """Tables with the added columns `source` (the clean recording's index) and `subject`.

    A subject is one animal, which has rows in both GROUPS.
    """

    trials: pd.DataFrame  # with the endpoints
    columns: list[EndpointColumn]
    windows: pd.DataFrame | None  # of the response analysis
    has_tracks: bool


def measure_artefact_pool(
    recordings: Sequence[ArrayRecording],
    artefact: Artefact,
    rng: np.random.Generator,
    stimulus: str = "",
) -> Pool:
    """Measure `recordings` clean and with `artefact`, and their response to any `stimulus`."""
    treated = [artefact.apply(recording, rng) for recording in recordings]
    is_mixed = artefact.is_per_animal and recordings[0].arena != "tank"
    pool = measure_pool(recordings, treated, rng, is_mixed, stimulus)
    if artefact.kind != "death":
        return pool
    # Immobility is a real change in every other endpoint.
    columns = [column for column in pool.columns if is_sleep_endpoint(column.endpoint)]
    return pool._replace(columns=columns, windows=None)


def concatenate_pools(pools: Sequence[Pool]) -> Pool:
    """Return the subjects of all `pools`, with the columns of the first, for a more exact bias."""

    def concatenate_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(tables, keys=[str(i) for i in range(len(tables))], names=["pool", None])
        table = table.reset_index("pool").reset_index(drop=True)
        return table.assign(subject=table["pool"] + "/" + table["subject"])

    windows = [pool.windows for pool in pools if pool.windows is not None]
    return pools[0]._replace(
        trials=concatenate_tables([pool.trials for pool in pools]),
        windows=concatenate_tables(windows) if windows else None,
    )


def is_sleep_endpoint(name: str) -> bool:
    """Whether the endpoint `name` depends on the scoring of sleep."""
    return name.startswith(("sleep", "waking"))


def measure_pool(
    controls: Sequence[ArrayRecording],
    treated: Sequence[ArrayRecording],
    rng: np.random.Generator,
    is_mixed: bool,
    stimulus: str = "",
) -> Pool:
    """Measure two versions of each recording in one study.

    If `is_mixed`, the versions exchange a random half of their animals, so that both groups share
    each plate. With a `stimulus`, the windows of its response are cut too.
    """
    recordings, groups, sources = {}, {}, {}
    for source, versions in enumerate(zip(controls, treated, strict=True)):
        is_exchanged = is_mixed & (rng.permutation(len(versions[0].animals)) % 2 == 1)
        for index, recording in enumerate(versions):
            name = f"recording{source}{'ab'[index]}"
            if is_mixed:
                other = versions[1 - index].samples
                samples = np.where(is_exchanged[:, None], other, recording.samples)
                recording = replace(recording, samples=samples)
            recordings[name], sources[name] = recording, source
            groups[name] = [GROUPS[index ^ exchanged] for exchanged in is_exchanged.tolist()]

    def add_subjects(table: pd.DataFrame) -> pd.DataFrame:
        source = table["recording"].astype(str).map(sources)
        subject = source.astype(str) + "/" + table["animal"].astype(str)
        is_paired = table["group"].groupby(subject).transform("nunique") == len(GROUPS)
        return table.assign(source=source, subject=subject)[is_paired].reset_index(drop=True)

    with import_study(recordings, groups) as study:
        selected = study.measure_endpoints()
        windows = add_subjects(study.cut_windows(stimulus)) if stimulus else None
    return Pool(add_subjects(selected.values), selected.columns, windows, controls[0].has_tracks)
