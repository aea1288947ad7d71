"""The names of the features, algorithms, validation measures and window states."""

# Each feature's title and unit, in which {} stands for the unit of length.
FEATURES = {
    "total_distance": "Total distance ({})",
    "burst_distance": "Burst distance ({})",
    "burst_distance_sd": "SD of burst distance ({})",
    "total_turn_deg": "Total absolute turn (°)",
    "burst_turn_deg": "Burst turn (°)",
    "burst_turn_sd_deg": "SD of burst turn (°)",
    "burst_abs_turn_deg": "Absolute burst turn (°)",
    "burst_abs_turn_sd_deg": "SD of absolute burst turn (°)",
    "inner_time_s": "Time in inner area (s)",
    "inner_distance": "Distance in inner area ({})",
    "freeze_time_s": "Freeze time (s)",
    "meander": "Meandering (°/{})",
}
# The default method needs four more measurements than the paper's features.
MEASUREMENTS = (*FEATURES, "moves", "net_turn_deg", "sharpest_turn_deg", "next_turn_deg")
ALGORITHMS = {
    "kmeans": "K-means",
    "pam": "PAM",
    "upgma": "UPGMA",
    "diana": "DIANA",
    "som": "SOM",
    "sota": "SOTA",
    "mog": "MOG",
}
INTERNAL_MEASURES = {
    "connectivity": "Connectivity",
    "silhouette": "Silhouette width",
    "dunn": "Dunn index",
}
STABILITY_MEASURES = {"apn": "APN", "ad": "AD", "adm": "ADM", "fom": "FOM"}
MEASURES = INTERNAL_MEASURES | STABILITY_MEASURES
LARGER_IS_BETTER = ("silhouette", "dunn")
CLUSTER_COUNTS = (2, 3, 4, 5, 6, 7, 8)

# A cluster is stable if its recovery (mean Jaccard index) over the resamples is at least this.
RESAMPLE_COUNT, MIN_RECOVERY = 18, 0.75

MAX_FILLED_GAP_S = 1.0  # in movement; a line through a longer gap would merge several bouts

WINDOW_KEYS = ["recording", "animal", "start_s"]
OUTLIER, STILL, UNTRACKED, MOVING = "outlier", "still", "untracked", "moving"
STATES = (MOVING, STILL, UNTRACKED)
RESERVED_NAMES = (OUTLIER, STILL, UNTRACKED)


def format_candidate(algorithm: str, k: int) -> str:
    """Return a candidate's display name, such as `UPGMA-3`."""
    return f"{ALGORITHMS[algorithm]}-{k}"


def format_state(state: str) -> str:
    """Return a state's display name, which is `cluster 2` for an unnamed cluster."""
    return f"cluster {state}" if state.isdecimal() else state
