"""The error for invalid user input, and formatting helpers for its messages."""

import os
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Invalid input. Each of `problems` names the file, the row and how to fix it."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def describe_encoding_error(path: str | os.PathLike[str]) -> str | None:
    """Return an error message if the file system encoding cannot represent `path`."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        return (
            f"the locale's encoding ({error.encoding}) cannot represent the file name '{path}'; "
            "set the environment variable PYTHONUTF8=1, or use a UTF-8 locale"
        )
    return None


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Join the first `max_count` of `items` with commas, and count the rest: "a, b and 3 more"."""
    names = [str(item) for item in items]
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint for the invalid `name`: the closest of `valid_names`, or else a list."""
    by_casefold = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if closest := get_close_matches(name.casefold(), by_casefold, n=1):
        return f"did you mean '{by_casefold[closest[0]]}'?"
    return f"choose from {format_list(by_casefold.values(), 20)}" if by_casefold else "remove it"
