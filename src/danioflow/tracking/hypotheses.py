"""Selection among competing hypotheses of what the animals are, for plates and tanks."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from danioflow.core.errors import InputError
from danioflow.core.preview import Detection

MIN_SCORE_RATIO = 1.5  # by which the best hypothesis must exceed each incompatible one
_MAX_LENGTH_RATIO = 2.0  # between animals of one recording
# A measured length omits a transparent tail, so it is often less than the true one.
_MEASURED_LENGTH_RANGE = 0.5, 1.25


class Hypothesis(NamedTuple):
    """A class of similar objects in the sampled frames, which may be the animals."""

    polarity: int  # 1 for dark objects, -1 for bright ones
    contrast: float  # grey levels
    length_px: float
    animal_count: int
    score: float  # positive; only ratios are meaningful
    positions: np.ndarray  # x + iy in px of the objects in one sampled frame, for display

    def describe(self) -> str:
        polarity = "dark" if self.polarity > 0 else "pale"
        noun = "object" if self.animal_count == 1 else "objects"
        return f"{self.animal_count} {polarity} {noun} of {self.length_px:.0f} px"


class CalibrationError(InputError):
    """No hypothesis is clearly the best. `candidates` are their objects in the frame `image`."""

    image: np.ndarray | None = None
    origin: tuple[int, int] = 0, 0  # the x and y of `image` in the video's frame, if it is a crop
    candidates: tuple[Detection, ...] = ()


def compute_length_weight(length_px: float, body_length_px: float | None) -> float:
    """Return 1 if objects of the measured `length_px` can be animals of `body_length_px`.

    The weight falls steeply outside that range, and is 1 if `body_length_px` is None.
    """
    ratio = length_px / (body_length_px or length_px)
    return float(np.exp(-((np.log(ratio / np.clip(ratio, *_MEASURED_LENGTH_RANGE)) / 0.25) ** 2)))


def select_hypothesis(hypotheses: Sequence[Hypothesis], image: np.ndarray) -> Hypothesis:
    """Return the best of `hypotheses`, which describe different objects in the frame `image`.

    Raise CalibrationError if one of another polarity or size has nearly its score.
    """
    best, *others = sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
    rivals = [
        other
        for other in others
        if MIN_SCORE_RATIO * other.score > best.score
        and (
            other.polarity != best.polarity
            or abs(np.log(other.length_px / best.length_px)) > np.log(_MAX_LENGTH_RATIO)
        )
    ]
    if not rivals:
        return best
    candidates = dict(zip(ascii_uppercase, [best, *rivals], strict=False))
    is_polarity_unclear = any(rival.polarity != best.polarity for rival in rivals)
    descriptions = "; ".join(f"{label}: {item.describe()}" for label, item in candidates.items())
    setting = "`polarity` (dark or pale)" if is_polarity_unclear else "`body_length_px`"
    raise create_calibration_error(
        f"the animals are ambiguous ({descriptions})",
        f"{setting} under `tracking` in the config",
        image,
        candidates,
    )


def create_calibration_error(
    problem: str, setting: str, image: np.ndarray, candidates: Mapping[str, Hypothesis]
) -> CalibrationError:
    """Return the error for `problem`, which names `setting` and shows `candidates` by label."""
    error = CalibrationError(f"{problem}, so the video is not tracked; set {setting}")
    error.image = image
    error.candidates = tuple(
        Detection(label, position.real, position.imag)
        for label, item in candidates.items()
        for position in item.positions.tolist()
    )
    return error
