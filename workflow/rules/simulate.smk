rule simulate_recording:
    """Makes a recording of the demo, as video or as an activity table."""
    output:
        recording="resources/simulated/{file}",
    log:
        "logs/simulate/{file}.log",
    wildcard_constraints:
        file=build_constraint(
            Path(entry.source.paths[0]).name
            for entry in STUDY.entries.values()
            if is_simulated(entry.source.paths[0], CONFIG)
        ),
    conda:
        "../../envs/recordings.yaml"
    resources:
        **VIDEO_JOB,
    params:
        entry=get_simulated_entry,
        seed=CONFIG.seed,
        code=describe_code("simulate_recording"),
    script:
        "../scripts/simulate_recording.py"
