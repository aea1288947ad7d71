"""The JSON results of a states analysis, and the names of the states."""

from msgspec import Struct

from danioflow.study.summary import SelectionSummary

STATE_NAMES = {1: ("single",), 2: ("fast", "slow"), 3: ("fast", "slow", "social")}  # by model


class StatesSummary(SelectionSummary, frozen=True):
    """summary.json: a description of the analysed data."""

    length_unit: str
    step_s: float
    speeds: int  # the number of analysed speeds
    social: bool  # whether the animals have neighbours
    jitter_speed: float = 0.0  # the speed that jitter can give a resting animal
    swap_fraction: float = 0.0  # of the speeds, that a suspected swap removes

    @property
    def speed_unit(self) -> str:
        return f"{self.length_unit}/s"


class SelectedModel(Struct, frozen=True):
    """choice.json: the model whose states are reported, and its estimates."""

    model: int
    parameters: dict[str, float]
