"""The cells of a table of animals: the combinations of its group and second factor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from danioflow.core.label_words import is_vehicle

_NO_TREATMENT_LABELS = {"", "-", "na", "n/a", "none"}


@dataclass(frozen=True)
class Cells:
    """The cells that occur, in the order of the categories. Without a second factor it is ""."""

    codes: np.ndarray  # each row's index in `labels`
    labels: list[tuple[str, str]]  # the level of the second factor and the group
    # The code of each group's cell, by level. A shared reference is in each level that lacks one.
    by_level: dict[str, dict[str, int]]

    def find_differences(self, a: str, b: str) -> dict[str, tuple[int, int]]:
        """Return the codes of the cells of groups `a` and `b`, for each level that has both."""
        return {
            level: (codes[a], codes[b])
            for level, codes in self.by_level.items()
            if a in codes and b in codes
        }


def build_cells(animals: pd.DataFrame) -> Cells:
    """Return the cells of the categorical columns `group` and, if present, `second` of `animals`.

    A level that holds only the reference group is a control that the levels without it share, if
    the level names no treatment, or the reference is a dose of 0. Otherwise the two factors are
    confounded.
    """
    groups = animals["group"].array
    levels = animals["second"].array if "second" in animals else None
    group_names, level_names = (
        list(groups.categories),
        [""] if levels is None else list(levels.categories),
    )
    keys = groups.codes + (0 if levels is None else len(group_names) * levels.codes.astype(int))
    keys, codes = np.unique(keys, return_inverse=True)
    labels = [
        (level_names[i], group_names[j])
        for i, j in zip(*np.divmod(keys, len(group_names)), strict=True)
    ]
    by_level: dict[str, dict[str, int]] = {}
    for code, (level, group) in enumerate(labels):
        by_level.setdefault(level, {})[group] = code
    reference = group_names[groups.codes.min()]
    is_zero_dose = "dose" in animals or (
        str(reference).startswith("0") and is_vehicle(str(reference))
    )
    shared = [
        level
        for level, level_codes in by_level.items()
        if list(level_codes) == [reference]
        and (
            is_zero_dose
            or level == reference
            or is_vehicle(str(level))
            or str(level).casefold() in _NO_TREATMENT_LABELS
        )
    ]
    if shared and any(reference not in level_codes for level_codes in by_level.values()):
        # Several such levels, as from blank and labelled cells of a sheet, form one control.
        shared_codes = [by_level.pop(level)[reference] for level in shared]
        codes[np.isin(codes, shared_codes)] = shared_codes[0]
        by_level = {level: {reference: shared_codes[0]} | x for level, x in by_level.items()}
    return Cells(codes, labels, by_level)
