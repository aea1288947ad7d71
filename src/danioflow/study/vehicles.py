"""Completion of the rows of a vehicle that several compounds share."""

from collections.abc import Sequence

from msgspec.structs import replace

from danioflow.core.label_words import is_vehicle
from danioflow.study.model import Recording

VEHICLE_LEVEL = "vehicle"


def complete_vehicle_cells(
    recordings: Sequence[Recording], first_column: str, second_column: str
) -> list[Recording]:
    """Return `recordings`, in which a vehicle named in one crossed column has a label in both.

    A vehicle has no compound or no dose, and a blank in a column of the model excludes an animal.
    If some animals of that vehicle have the other label, a blank is missing data and stays.
    """
    rows = [
        recording.factors | animal.factors
        for recording in recordings
        for animal in recording.animals.values()
        if not animal.exclude
    ] + [recording.factors for recording in recordings if not recording.animals]
    blank_columns: dict[tuple[str, str], str] = {}
    for column, other in ((first_column, second_column), (second_column, first_column)):
        vehicles = set(filter(is_vehicle, {row[column] for row in rows if column in row}))
        vehicles -= {row.get(column) for row in rows if other in row}
        blank_columns |= {(column, label): other for label in vehicles}

    def complete_cells(factors: dict[str, str]) -> dict[str, str]:
        blanks = (blank_columns[cell] for cell in factors.items() if cell in blank_columns)
        return dict.fromkeys(blanks, VEHICLE_LEVEL) | factors

    return [
        replace(
            recording,
            factors=complete_cells(recording.factors),
            animals={
                name: replace(animal, factors=complete_cells(animal.factors))
                for name, animal in recording.animals.items()
            },
        )
        for recording in recordings
    ]
