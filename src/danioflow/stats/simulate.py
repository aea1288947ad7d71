"""Tables of animals in common designs, and endpoints for them with known random effects."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from danioflow.core.plates import STANDARD_PLATES
from danioflow.stats.design import encode_levels
from danioflow.stats.position import parse_positions

type Layout = Callable[[int, int, int], str]  # the group at a plate, row and column; "" if empty
type Sampler = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def build_plates(layout: Layout, plate_count: int = 3, arena: str = "plate96") -> pd.DataFrame:
    """Return the animals of `plate_count` plates, each recorded once. Groups sort by label."""
    plate = STANDARD_PLATES[arena]
    rows = [
        (f"p{index}", well, group)
        for index in range(plate_count)
        for position, well in enumerate(plate.wells)
        if (group := layout(index, *divmod(position, plate.columns)))
    ]
    animals = pd.DataFrame(rows, columns=["plate", "well", "group"]).astype({"group": "category"})
    individuals = animals["plate"] + "/" + animals["well"]
    return animals.assign(recording=animals["plate"], individual=individuals, arena=arena)


def build_random_layout(counts: Mapping[str, int], rng: np.random.Generator) -> Layout:
    """Return a layout of a 96-well plate with `counts` wells by group, shuffled for each plate."""
    labels, plates = np.repeat([*counts, ""], [*counts.values(), 96 - sum(counts.values())]), {}

    def get_group(plate: int, row: int, column: int) -> str:
        if plate not in plates:
            plates[plate] = rng.permutation(labels)
        return str(plates[plate][12 * row + column])

    return get_group


def repeat_recordings(animals: pd.DataFrame, column: str, labels: Sequence[str]) -> pd.DataFrame:
    """Return `animals` in a recording for each of `labels`, which `column` then holds."""
    tables = [
        animals.assign(recording=animals["plate"] + f" {label}", **{column: label})
        for label in labels
    ]
    return pd.concat(tables, ignore_index=True).astype({column: pd.CategoricalDtype([*labels])})


def simulate_values(
    animals: pd.DataFrame,
    count: int,
    rng: np.random.Generator,
    sds: Mapping[str, float],
    edge_effect: float = 0.0,
    sampler: Sampler = np.random.Generator.standard_normal,
) -> np.ndarray:
    """Return `count` independent endpoints without a group effect, by row of `animals`.

    `sampler` draws each row's error. `sds` has the SD of a normal effect for columns of `animals`,
    for `row` and `column`, and for combinations such as `plate:row`.
    """
    positions = parse_positions(animals)[0]
    factors = animals.assign(**positions.lines)
    values = sampler(rng, (len(animals), count)) + edge_effect * positions.is_edge[:, None]
    for names, sd in sds.items():
        codes = encode_levels(factors.groupby(names.split(":"), observed=True).ngroup())
        values += rng.normal(0, sd, (codes.max() + 1, count))[codes]
    return values


def join_values(animals: pd.DataFrame, values: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    """Return `animals` with a column for each column of `values`, and the names of those."""
    names = [f"y{index}" for index in range(values.shape[1])]
    return pd.concat([animals, pd.DataFrame(values, animals.index, names)], axis=1), names


def sample_responders(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return values of which 30% are exponential with mean 1, and the others 0."""
    return (rng.random(shape) < 0.3) * rng.exponential(1, shape)


def sample_with_outlier(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return standard normal values, with one in each column replaced by 10 to 1,000."""
    values = rng.standard_normal(shape)
    values[rng.integers(shape[0], size=shape[1]), range(shape[1])] = 10 ** rng.uniform(
        1, 3, shape[1]
    )
    return values
