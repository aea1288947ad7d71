"""The record of one fish in one frame."""

import numpy as np

PROFILE_BIN_COUNT = 5  # from tail to head
FEATURE_COUNT = PROFILE_BIN_COUNT + 3  # and area, length and width

DETECTION = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y", "heading")],
        ("features", "f4", FEATURE_COUNT),  # of its appearance; NaN unless it is seen alone
        ("swap_cost", "f4"),  # the log odds, by motion, against a swap with `swap_partner` here
        ("swap_partner", "i2"),  # an index among the compartment's fish; -1 if no swap is plausible
        ("blob_row", "i2"),  # in the frame's `Blobs.table`; -1 without a blob
        ("is_fitted", "?"),  # the pose is that of a silhouette fitted to a merged blob
        ("is_uncertain", "?"),
    ],
    align=True,
)
MISSING_DETECTION = np.array((*[np.nan] * 4, np.inf, -1, -1, False, False), DETECTION)
