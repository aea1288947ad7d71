"""The groups that an analysis ran on, for its figures and its report section."""

from msgspec import Struct


class SelectionSummary(Struct, frozen=True):
    """The compared columns, groups and animal counts of one analysis, with notes for the report."""

    compare: str | None
    second_factor: str | None
    order: tuple[str, ...]  # the order of the groups in figures
    reference: str
    palette: tuple[str, ...]  # a group's index in this determines its colour, in every analysis
    counts: dict[str, int]  # animals in each group
    notes: tuple[str, ...]

    def format_group(self, group: str) -> str:
        """Return the label of `group` for a sentence. A number gets its column's name: `dpf 6`."""
        return f"{self.compare} {group}" if group[:1].isdigit() else group
