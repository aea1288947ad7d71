"""Size limits and input checks that all formats share."""

from danioflow.core.errors import InputError

MAX_ROWS = 100_000_000  # positions or bins: 96 wells at 25 fps for 11 hours
MAX_VALUES = 400_000_000  # in an HDF5 array or a pickle
MAX_ANIMALS = 20_000
MAX_COLUMNS = 50_000


def check_limit(name: str, count: float, limit: int, noun: str) -> None:
    """Raise an InputError if the file `name` has more than `limit` of `noun` (a plural)."""
    if count > limit:
        raise InputError(
            f"{name}: {count:,.0f} {noun} are more than the limit of {limit:,}; "
            "split it into several recordings"
        )


def check_bin_count(name: str, row_count: int, bin_count: float, end_s: float) -> None:
    """Raise an InputError if `bin_count` exceeds the limit, or far exceeds `row_count`.

    One mistyped time would otherwise expand a short file into years of empty bins.
    """
    if bin_count > 10**6 + 100 * row_count:
        raise InputError(
            f"{name}: its times extend to {end_s:,.0f} s, but it has only {row_count:,} rows; "
            "check its last time or frame for a typing error, and that times are relative to the "
            "start of the recording"
        )
    if bin_count > MAX_ROWS:
        raise InputError(
            f"{name}: it produces more than {MAX_ROWS:,} bins; split it, or increase `bin_s`"
        )


def is_summary_label(label: str) -> bool:
    """Return whether `label` marks a row that a user added in a spreadsheet, such as Total."""
    return label.casefold().rstrip(":") in ("total", "totals", "sum", "mean", "average")


def reject_summary_label(location: str, label: str) -> None:
    """Raise an InputError for `location` (file and row) if `label` marks a summary row."""
    if is_summary_label(label):
        raise InputError(
            f"{location}: '{label}' looks like a summary, not a measurement; delete it"
        )
