"""The binomial mixed model of Liu et al. 2017, from a formula."""

import re
from itertools import accumulate

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from danioflow.core.errors import InputError, format_suggestion
from danioflow.stats.glmm.result import GlmmFit
from danioflow.stats.laplace import fit_matrix

_QUOTED = r"`[^`]*`|'[^']*'|\"[^\"]*\""
_NAME = r"`[^`]+`|[\w.]+"
_GROUPING = rf"\s*(?:{_NAME})\s*(?:[:/]\s*(?:{_NAME})\s*)*"


def fit_glmm(formula: str, data: pd.DataFrame) -> GlmmFit:
    """Fit a 0/1 response by logit and Laplace, as in `y ~ group*(t + I(t**2)) + (1|well)`.

    `formula` names columns of `data`. Random intercepts are written `(1|a)`, `(1|a:b)` or
    `(1|a/b)`. The first category of a fixed factor is its reference. No row is ever dropped: a
    missing value is an error. Return the fit, in log odds.
    """
    response, fixed, groupings = _parse_formula(formula)
    try:
        left, right = Formula(f"0 + {response}"), Formula(fixed)
        if not isinstance(left, SimpleFormula) or not isinstance(right, SimpleFormula):
            raise InputError(f"formula '{formula}': put each random term in brackets, as (1|well)")
        variables = {str(name) for name in left.required_variables | right.required_variables}
        # formulaic does not list the arguments of poly, scale and the like.
        identifiers = {token.strip("`") for token in re.findall(rf"{_QUOTED}|[\w.]+\(?", formula)}
        variables |= identifiers.intersection(data.columns)
        table = _validate_columns(data, variables.union(*groupings))
        design = right.get_model_matrix(table, na_action="ignore", context={})
        y = left.get_model_matrix(table, na_action="ignore", context={})
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"formula '{formula}': {error}") from error
    if y.shape[1] != 1 or y.model_spec.factor_contrasts:
        raise InputError(f"the response {response} must be one column of the numbers 0 and 1")
    factors = {":".join(columns): _get_levels(table, columns) for columns in groupings}
    return fit_matrix(pd.DataFrame(design), y.to_numpy()[:, 0], factors)


def _parse_formula(formula: str) -> tuple[str, str, list[tuple[str, ...]]]:
    """Return the response, the fixed terms, and the columns of each random factor."""
    # R's power operator is Python's exclusive or, which integer columns would accept silently.
    python_formula = re.sub(rf"({_QUOTED})|\^", lambda match: match[1] or "**", formula)
    sides = _split_outside_brackets(python_formula, "~")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise InputError(f"formula '{formula}': write it as response ~ terms")
    fixed, groupings = [], list[tuple[str, ...]]()
    for term in _split_outside_brackets(sides[1], "+"):
        # Terms may be subtracted after a random one, as in (1|well) - 1.
        first, *removed = map(str.strip, _split_outside_brackets(term, "-"))
        parts = _split_outside_brackets(first[1:-1], "|") if first[:1] + first[-1:] == "()" else []
        if len(parts) < 2:
            fixed.append(term)
            continue
        if len(parts) > 2 or parts[0].strip() != "1" or not re.fullmatch(_GROUPING, parts[1]):
            raise InputError(
                f"formula '{formula}': {first} is not a random intercept, and random slopes are "
                "not supported; write (1|a), (1|a:b) or (1|a/b)"
            )
        groupings += accumulate(  # a/b is a and a:b
            tuple(name.strip("`") for name in re.findall(_NAME, nested))
            for nested in _split_outside_brackets(parts[1], "/")
        )
        if removed:
            fixed.append("-".join(["", *removed]))
    return sides[0].strip(), "+".join(fixed) or "1", groupings


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` that is outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(rf"{_QUOTED}|.", text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == separator and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


def _validate_columns(data: pd.DataFrame, names: set[str]) -> pd.DataFrame:
    """Return `data[names]`, text as categories. A missing value is an error."""
    available = [str(column) for column in data.columns]
    if absent := sorted(names.difference(available)):
        raise InputError(
            *(
                f"the data have no column '{name}'; {format_suggestion(name, available)}"
                for name in absent
            )
        )
    columns = {}
    for name in sorted(names):
        column = data[name].reset_index(drop=True)
        if (is_missing := column.isna()).any():
            raise InputError(
                f"row {is_missing.argmax() + 1}: {name} is missing "
                f"({is_missing.sum():,} such rows); fill it in or leave those rows out"
            )
        if not pd.api.types.is_numeric_dtype(column):
            column = column.astype("category").cat.remove_unused_categories()
        columns[name] = column
    return pd.DataFrame(columns)


def _get_levels(table: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    """Return each row's level: its value in `columns`, as a tuple if there are several."""
    if len(columns) == 1:
        return table[columns[0]].array
    return pd.MultiIndex.from_frame(table[list(columns)]).to_numpy()
