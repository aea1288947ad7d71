"""Path templates of the results that both the rules and the commands access."""

RECORDING_INFO_PATH = "results/recordings/{recording}.json"
TRACKS_PATH = "results/tracks/{recording}.parquet"
ACTIVITY_PATH = "results/activity/{recording}.parquet"
BOUTS_PATH = "results/bouts/{recording}.parquet"
REPORT_PATH = "results/report.html"

# A video's tracks before corrections, as the `track` rule writes them and as they are stored.
RAW_TRACKS_PATH = "results/tracking/{recording}.parquet"
TRACKING_ORIGIN_PATH = "results/tracking/{recording}.json"
STORED_TRACKS_PATH = "results/tracking/stored/{recording}.parquet"
STORED_ORIGIN_PATH = "results/tracking/stored/{recording}.json"
# Outside results/, since it belongs to the corrections sheet and cannot be regenerated.
CORRECTION_ANCHORS_PATH = "resources/correction_anchors/{recording}.json"
