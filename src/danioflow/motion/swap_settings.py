"""The setting that turns off the detection of identity swaps, and its sentences for the report."""

from typing import Annotated

from msgspec import Meta

TrustIdentities = Annotated[
    bool,
    Meta(
        description="Takes the tracker's identities as correct, even those it marks as uncertain. "
        "Otherwise each suspected swap breaks the tracks."
    ),
]


def describe_swap_note(fraction: float) -> str:
    """Return the note on the `fraction` of steps that suspected swaps removed, or "" for none."""
    return (
        f"Suspected identity swaps remove {_format_fraction(fraction)} of the steps. If the "
        "identities are verified, set `trust_identities: true`."
    ) * (fraction > 0)


def describe_swap_method(trust_identities: bool, fraction: float) -> str:
    """Return the sentence of the methods on swaps, which removed `fraction` of the steps."""
    if trust_identities:
        return "The tracker's identities were taken as correct."
    return (
        "Tracks were broken at each suspected identity swap (an identity marked as uncertain, a "
        "close encounter, or a jump onto another animal), which removed "
        f"{_format_fraction(fraction)} of the steps."
    )


def _format_fraction(fraction: float) -> str:
    return "under 0.1%" if 0 < fraction < 0.001 else f"{fraction:.1%}"
