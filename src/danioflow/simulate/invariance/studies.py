"""Small studies drawn from a pool, and the rate at which an analysis reports a finding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from danioflow.core.plates import STANDARD_PLATES
from danioflow.simulate.artefacts import Artefact
from danioflow.simulate.invariance import pipeline
from danioflow.simulate.invariance.pipeline import GROUPS
from danioflow.simulate.invariance.pool import Pool
from danioflow.simulate.recording import ArrayRecording
from danioflow.stats.fdr import ALPHA

_PLATE = "plate48"
_TANK_COUNT = 8
_DOSES = ("0", "1", "3", "10")


def list_analyses(pool: Pool) -> list[str]:
    """Return the analyses that `count_findings` can run on `pool`, and that test anything."""
    has_tests = not all(column.withheld for column in pool.columns)
    is_available = {
        "endpoints": has_tests,
        "response": pool.windows is not None and not pipeline.get_withheld_reason(pool.windows),
        "dose": has_tests and (pool.trials["vessel"] != "tank").all(),
    }
    return [analysis for analysis in is_available if is_available[analysis]]


def count_findings(pool: Pool, analysis: str, study_count: int, rng: np.random.Generator) -> int:
    """Return how many of `study_count` studies from `pool` have a finding in `analysis`.

    A finding is any adjusted p-value under ALPHA. In a dose series, the upper half of the doses
    is treated.
    """
    run_tests: Callable[[pd.DataFrame], pd.DataFrame] = {  # type: ignore[assignment]
        "endpoints": partial(pipeline.run_endpoint_tests, columns=pool.columns),
        "response": pipeline.run_response_tests,
        "dose": partial(pipeline.run_dose_series_tests, columns=pool.columns),
    }[analysis]
    table = pool.windows if analysis == "response" else pool.trials
    if table is None:
        raise ValueError("`pool` has no windows: measure it with a `stimulus`")
    draw_study = create_study_sampler(table, _DOSES if analysis == "dose" else GROUPS)
    return sum(_has_finding(run_tests(draw_study(rng))) for _ in range(study_count))


def count_unpooled_findings(
    recordings: Sequence[ArrayRecording],
    artefact: Artefact,
    study_count: int,
    rng: np.random.Generator,
) -> int:
    """Return how many of `study_count` studies, each measured alone, have an endpoint finding.

    A study is a plate of larvae from `recordings`, half of them with `artefact`. A pool cannot
    replace this where a statistical test decides on withholding, since that has more power there.
    """
    finding_count = 0
    for index in rng.integers(len(recordings), size=study_count):
        plate = recordings[index]
        rows = np.sort(rng.permutation(len(plate.animals))[: len(STANDARD_PLATES[_PLATE].wells)])
        plate = replace(
            plate, animals=tuple(plate.animals[row] for row in rows), samples=plate.samples[rows]
        )
        codes = rng.permutation(len(rows)) % 2
        recording = artefact.apply_to_animals(plate, codes == 1, rng)
        groups = [GROUPS[code] for code in codes]
        with pipeline.import_study({"plate": recording}, {"plate": groups}) as study:
            selected = study.measure_endpoints()
        finding_count += _has_finding(
            pipeline.run_endpoint_tests(selected.values, selected.columns)
        )
    return finding_count


def _has_finding(tests: pd.DataFrame) -> bool:
    return bool((tests["p_adjusted"] < ALPHA).any())


def create_study_sampler(
    table: pd.DataFrame, labels: Sequence[str]
) -> Callable[[np.random.Generator], pd.DataFrame]:
    """Return a function that draws distinct units from `table`, and assigns them to `labels`.

    The first half of `labels` gets the units' control rows, and the rest their treated rows. A
    study is _TANK_COUNT tanks, or one plate of larvae in random wells. On one plate the animal is
    the unit, which makes the test most sensitive to a bias.
    """
    has_tanks = bool((table["vessel"] == "tank").all())
    unit_column, wells = "source" if has_tanks else "subject", STANDARD_PLATES[_PLATE].wells
    unit_rows = table.groupby([unit_column, "group"], observed=True).indices
    units = table[unit_column].unique().tolist()
    unit_count = min(len(units), _TANK_COUNT if has_tanks else len(wells))
    label_codes = np.arange(unit_count) * len(labels) // unit_count

    def draw_study(rng: np.random.Generator) -> pd.DataFrame:
        drawn = zip(rng.choice(len(units), unit_count, replace=False), label_codes, strict=True)
        rows = [unit_rows[units[unit], GROUPS[2 * code // len(labels)]] for unit, code in drawn]
        unit_index = np.repeat(np.arange(unit_count), [len(indices) for indices in rows])
        study = table.take(np.concatenate(rows)).reset_index(drop=True)
        study["group"] = pd.Categorical.from_codes(label_codes[unit_index], list(labels))
        if not has_tanks:
            well = pd.Categorical.from_codes(rng.permutation(len(wells))[unit_index], wells)
            plate = pd.Categorical.from_codes(np.zeros(len(study), int), ["plate"])
            study = study.assign(
                recording=plate, plate=plate, animal=well, well=well, individual=well
            )
        return study

    return draw_study
