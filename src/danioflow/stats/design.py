"""The experimental unit and the blocks of a comparison, inferred from the sheets."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

UNIT_PLURALS = {"animal": "animals", "plate": "plates", "tank": "tanks", "clutch": "clutches"}
DESIGN_COLUMNS = ("individual", "recording", "plate", "vessel", "arena", "well", "clutch")
NOT_COMPARED = -1  # the condition of a row that is in none of the compared groups

# Clustering on fewer well positions than this would cost the test most of its power.
_MIN_WELL_POSITIONS = 20
# How strongly groups may be associated with well positions before errors are clustered on those.
# A randomised layout gives about 1, and two plates with the same layout give 2.
_MAX_LAYOUT_ASSOCIATION = 1.9

type Factors = dict[str, np.ndarray]  # each row's level code, by factor name


@dataclass(frozen=True)
class Design:
    """The design of one comparison. Arrays other than `is_used` hold a code for each used row."""

    is_used: np.ndarray  # mask of the input rows that enter the test
    unit: str  # animal, plate, tank or clutch
    units: np.ndarray
    clusters: np.ndarray  # independent sets of rows: the units, or the well positions they share
    blocks: Factors  # the groups are compared within each level of these factors
    description: str
    is_paired: bool = False  # whether each unit is in several of the compared conditions
    replicates: Factors = field(default_factory=dict)  # each level repeats the whole comparison


def infer_design(
    animals: pd.DataFrame, conditions: np.ndarray, is_interaction: bool = False
) -> Design:
    """Return the design of a comparison between `conditions`: a mask, or a code for each row.

    `animals` has the columns individual and plate, and may have the other `DESIGN_COLUMNS`. A
    factor with levels that hold several conditions is a block, and only those levels are used. A
    factor whose levels each hold one condition is confounded with it, so its levels are the units.
    `is_interaction` is whether `conditions` cross the columns group and second.
    """
    is_used = conditions != NOT_COMPARED
    conditions = conditions[is_used].astype(int)
    is_tank = "vessel" in animals and (animals["vessel"] == "tank").to_numpy()[is_used].all()
    vessel = "tank" if is_tank else "plate"
    factors = _encode_factors(animals, is_used, conditions, vessel)
    used, blocks, nested = _classify_factors(factors, conditions, vessel)
    crossed = [
        encode_levels(animals[name])[is_used] for name in ("group", "second") if is_interaction
    ]
    if crossed and (split := _find_repeated_measure(factors, *crossed)):
        # The animals' changes are compared like any endpoint, between levels of the other factor.
        occasions, between = split
        used, between_blocks, nested = _classify_factors(factors, between, vessel)
        used &= _find_mixed_rows(factors["animal"], occasions, used)
        is_shared = nested == ["animal"] and "recording" in between_blocks
        blocks = ["animal", "recording"] if is_shared else ["animal"]
        factors["recording"] = encode_combinations(factors["recording"], occasions)
        if not used.any():
            used, blocks, nested = _classify_factors(factors, conditions, vessel)
    excluded_count = len(np.setdiff1d(factors["animal"][~used], factors["animal"][used]))
    is_used[is_used], conditions = used, conditions[used]
    factors = {name: encode_levels(codes[used]) for name, codes in factors.items()}
    units = _find_components([factors[name] for name in nested])
    unit = min(nested, key=lambda name: factors[name].max())

    clusters, is_paired = units, any(name in blocks for name in nested)
    description = _describe_unit(unit, blocks, is_paired, is_interaction)
    description += _describe_exclusions(excluded_count, blocks)
    if unit == "animal" and not is_paired and "well" in animals:
        wells = _find_components([units, encode_levels(encode_levels(animals["well"])[is_used])])
        if _is_layout_repeated(units, wells, conditions):
            clusters = wells
            description += " The plates repeat one layout, so errors are clustered on wells."
    replicates = {
        name: codes
        for name in (vessel, "clutch")
        if (codes := factors.get(name)) is not None
        and codes.any()
        and not _find_mixed_rows(units, codes).any()
        and _find_mixed_rows(codes, conditions).all()
    }
    block_codes = {name: factors[name] for name in blocks}
    return Design(is_used, unit, units, clusters, block_codes, description, is_paired, replicates)


def encode_levels(values: np.ndarray | pd.Series) -> np.ndarray:
    """Return a code from 0 for each of `values`, in order of first occurrence."""
    return pd.factorize(values)[0]


def encode_combinations(*factors: np.ndarray) -> np.ndarray:
    """Return a code from 0 for each combination of the non-negative codes in `factors`."""
    codes = np.zeros(len(factors[0]), np.int64)
    for factor in factors:
        codes = encode_levels(codes * (int(factor.max()) + 1) + factor)
    return codes


def get_factor_column(animals: pd.DataFrame, name: str) -> pd.Series:
    """Return the column of `animals` with the levels of the unit or block `name`."""
    column = {"animal": "individual", "tank": "plate"}.get(name, name)
    return animals["plate" if column == "recording" and column not in animals else column]


def _encode_factors(
    animals: pd.DataFrame, rows: np.ndarray, conditions: np.ndarray, vessel: str
) -> Factors:
    """Return the animal, `vessel`, recording and any clutch of the `rows` in this mask."""
    factors = {
        name: encode_levels(get_factor_column(animals, name))[rows]
        for name in ("animal", vessel, "recording")
    }
    factors["recording"] = encode_combinations(factors[vessel], factors["recording"])
    if "clutch" in animals and not (is_blank := (animals["clutch"] == "").to_numpy()[rows]).all():
        # Animals of unknown clutch may be siblings, but are not known to match the other group.
        # They get one level for each vessel and condition.
        unknown = -1 - encode_combinations(factors[vessel], conditions)
        clutches = encode_levels(animals["clutch"])[rows]
        factors["clutch"] = encode_levels(np.where(is_blank, unknown, clutches))
    return factors


def _find_mixed_rows(
    codes: np.ndarray, conditions: np.ndarray, among: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the mask of rows whose level in `codes` holds several `conditions` `among` these."""
    size = codes.max() + 1
    lowest, highest = np.full(size, np.iinfo(int).max), np.full(size, -1)
    np.minimum.at(lowest, codes[among], conditions[among])
    np.maximum.at(highest, codes[among], conditions[among])
    return (lowest < highest)[codes]


def _find_repeated_measure(
    factors: Factors, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the one of two factors that changes more quickly within animals, then the other.

    Return None if neither changes within animals, or both change at the same level.
    """
    animals = factors["animal"]
    for codes in (encode_combinations(animals, factors["recording"]), animals):
        first_changes, second_changes = (_find_mixed_rows(codes, x).any() for x in (first, second))
        if first_changes != second_changes:
            return (first, second) if first_changes else (second, first)
    return None


def _classify_factors(
    factors: Factors, conditions: np.ndarray, vessel: str
) -> tuple[np.ndarray, list[str], list[str]]:
    """Return the mask of the rows to use, the blocks, and the factors that make up a unit."""
    animals, recordings = factors["animal"], factors["recording"]
    # An effect of the recording adds to that of the animal, if no two animals share a recording.
    is_solitary = not _find_mixed_rows(recordings, animals).any()
    if (is_paired := _find_mixed_rows(animals, conditions)).any():
        if is_solitary:
            return is_paired, ["animal"], ["animal"]
        # Animals that stay in one condition over the recordings are controls for the recording.
        for rows in (is_paired, is_paired | _find_mixed_rows(animals, recordings)):
            is_shared = rows & _find_mixed_rows(recordings, conditions, rows)
            if not (is_shared & is_paired).any():
                continue
            if rows is is_paired:
                rows = is_shared & _find_mixed_rows(animals, conditions, is_shared)
                rows = rows if rows.any() else is_paired
            changes_in_recording = _find_mixed_rows(
                encode_combinations(animals, recordings), conditions
            ).any()
            if vessel == "tank" and changes_in_recording:
                break  # a shoal responds as one
            return rows, ["animal", "recording"], ["animal"]
        if vessel == "tank" and _find_mixed_rows(factors[vessel], conditions)[is_paired].all():
            # The names of a shoal's tracks need not match between recordings.
            return _find_mixed_rows(factors[vessel], conditions), [vessel], ["animal", vessel]
        return is_paired, ["animal"], ["animal", vessel]

    used, blocks = np.ones(len(conditions), dtype=bool), []
    for name in list(factors)[1:]:
        if (is_mixed := used & _find_mixed_rows(factors[name], conditions, used)).any():
            used = is_mixed
            blocks.append(name)
    nested = [name for name in factors if name not in (*blocks, "recording")]
    if vessel in blocks and "recording" not in blocks and not is_solitary:
        nested.append(vessel)
    return used, blocks, nested


def _find_components(factors: list[np.ndarray]) -> np.ndarray:
    """Return each row's connected component, where rows that share any level are connected."""
    row_count = len(factors[0])
    factors = [codes for codes in factors if codes.max() + 1 < row_count] or factors[:1]
    if len(factors) == 1:
        return factors[0]
    first_rows = [np.unique(codes, return_index=True)[1][codes] for codes in factors]
    edges = np.tile(np.arange(row_count), len(factors)), np.concatenate(first_rows)
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), (row_count, row_count))
    return connected_components(graph, directed=False)[1]


def _is_layout_repeated(units: np.ndarray, wells: np.ndarray, conditions: np.ndarray) -> bool:
    """Return whether an effect of well position would add up over plates, like a group effect."""
    indicators = conditions == np.unique(conditions)[:, None]
    centred = indicators - indicators.mean(axis=1, keepdims=True)
    by_well, by_animal = (
        sum(np.sum(np.bincount(codes, weights) ** 2) for weights in centred)
        for codes in (wells, units)
    )
    return bool(
        wells.max() + 1 >= _MIN_WELL_POSITIONS and by_well > _MAX_LAYOUT_ASSOCIATION * by_animal
    )


def _describe_unit(unit: str, blocks: list[str], is_paired: bool, is_interaction: bool) -> str:
    if is_paired and is_interaction:
        return f"The change within each {unit} is compared, so the {unit} is the unit."
    if is_paired and unit == "animal":
        return "The same animals are in both groups, so each is compared with itself."
    if is_paired:
        return (
            f"All the animals of a {unit} change condition together, so the {unit} is the unit, "
            "and each is compared with itself."
        )
    if unit != "animal":
        return f"Each {unit} holds one group, so the {unit} is the unit."
    if names := " and ".join(UNIT_PLURALS[name] for name in blocks if name != "recording"):
        return f"The groups share {names}, so the animal is the unit, compared within {names}."
    return "Each animal was recorded on its own, so the animal is the unit."


def _describe_exclusions(count: int, blocks: list[str]) -> str:
    """Return a sentence, after a space, on the `count` animals outside the `blocks`, if any."""
    if not count:
        return ""
    blocks = [name for name in blocks if name != "recording"]
    if count == 1:
        reason = "it is in" if "animal" in blocks else f"its {' or '.join(blocks)} holds"
    else:
        names = " or ".join(UNIT_PLURALS[name] for name in blocks)
        reason = "they are in" if "animal" in blocks else f"their {names} hold"
    return (
        f" {count} {'animal is' if count == 1 else 'animals are'} excluded from this test, "
        f"because {reason} only one of the two groups."
    )
