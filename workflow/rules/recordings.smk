from danioflow.io.paths import (
    ACTIVITY_PATH,
    BOUTS_PATH,
    RECORDING_INFO_PATH,
    RAW_TRACKS_PATH,
    STORED_ORIGIN_PATH,
    STORED_TRACKS_PATH,
    TRACKING_ORIGIN_PATH,
    TRACKS_PATH,
)
from danioflow.study.stored_tracks import ABSENT_VIDEO_NOTE


rule track:
    input:
        video=get_recording_files,
    output:
        tracks=RAW_TRACKS_PATH,
        origin=TRACKING_ORIGIN_PATH,
    log:
        "logs/recordings/{recording}/track.log",
    wildcard_constraints:
        recording=build_constraint(VIDEOS),
    conda:
        "../../envs/recordings.yaml"
    # Several videos run side by side, and a single one takes every core.
    threads: allocate_threads(len(VIDEOS))
    resources:
        **VIDEO_JOB,
    params:
        source=get_source,
        checksums=hash_undeclared_files,
        settings=get_stage_settings("tracking"),
        # Tracking takes hours, so a new version of a library does not repeat it.
        code=describe_code("track", rerun_on_upgrade=False),
    script:
        "../scripts/track.py"


rule finalize_tracks:
    input:
        tracks=RAW_TRACKS_PATH,
        origin=TRACKING_ORIGIN_PATH,
    output:
        tracks=TRACKS_PATH,
        activity=ACTIVITY_PATH,
        info=RECORDING_INFO_PATH,
    log:
        "logs/recordings/{recording}/finalize.log",
    wildcard_constraints:
        recording=build_constraint(VIDEOS),
    group:
        "recording"
    conda:
        "../../envs/recordings.yaml"
    resources:
        **SHORT_JOB,
    params:
        activity=get_stage_settings("activity"),
        corrections=get_corrections,
        locations=get_correction_locations,
        notes=[],
        code=describe_code("finalize_tracks"),
    script:
        "../scripts/finalize_tracks.py"


# No rule writes its inputs, so not even --forceall removes the tracks of an absent video.
use rule finalize_tracks as finalize_stored_tracks with:
    input:
        tracks=STORED_TRACKS_PATH,
        origin=STORED_ORIGIN_PATH,
    wildcard_constraints:
        recording=build_constraint(STUDY.absent_videos),
    params:
        activity=get_stage_settings("activity"),
        corrections=get_corrections,
        locations=get_correction_locations,
        notes=[ABSENT_VIDEO_NOTE],
        code=describe_code("finalize_tracks"),


rule import_export:
    input:
        export=get_recording_files,
    output:
        tracks=TRACKS_PATH,
        activity=ACTIVITY_PATH,
        info=RECORDING_INFO_PATH,
    log:
        "logs/recordings/{recording}/import.log",
    wildcard_constraints:
        recording=build_constraint(EXPORTS),
    # A fault in an export shows before hours of tracking.
    priority: 1
    group:
        "recording"
    conda:
        "../../envs/recordings.yaml"
    resources:
        **SHORT_JOB,
    params:
        source=get_source,
        checksums=hash_undeclared_files,
        settings=get_stage_settings("importing"),
        activity=get_stage_settings("activity"),
        corrections=get_corrections,
        locations=get_correction_locations,
        code=describe_code("import_export"),
    script:
        "../scripts/import_export.py"


rule restore_recording:
    """In an archive, stored tracks and activity stand in for the recording."""
    input:
        stored=get_recording_files,
    output:
        tracks=TRACKS_PATH,
        activity=ACTIVITY_PATH,
        info=RECORDING_INFO_PATH,
    log:
        "logs/recordings/{recording}/restore.log",
    wildcard_constraints:
        recording=build_constraint(STORED),
    group:
        "recording"
    conda:
        "../../envs/recordings.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("restore_recording"),
    script:
        "../scripts/restore_recording.py"


rule list_bouts:
    input:
        tracks=TRACKS_PATH,
        info=RECORDING_INFO_PATH,
    output:
        bouts=BOUTS_PATH,
    log:
        "logs/recordings/{recording}/bouts.log",
    group:
        "recording"
    conda:
        "../../envs/analysis.yaml"
    resources:
        **SHORT_JOB,
    params:
        code=describe_code("list_bouts"),
    script:
        "../scripts/list_bouts.py"


rule bouts:
    input:
        expand(BOUTS_PATH, recording=STUDY.entries),


rule tracks:
    input:
        expand(TRACKS_PATH, recording=STUDY.entries),


rule activity:
    input:
        expand(ACTIVITY_PATH, recording=STUDY.entries),
