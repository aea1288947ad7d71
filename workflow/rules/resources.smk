# What a job asks of a cluster. It follows the size of the recordings behind the job, which is known
# at planning, whereas the inputs of a grouped job do not exist yet. Each retry doubles it.

from danioflow.runner.workflow_state import compute_threads

MAX_MEMORY_MB = 8000  # at the first attempt


def allocate_threads(job_count):
    return compute_threads(workflow, job_count)


@cache
def get_size_mb(recording):
    return sum(Path(path).stat().st_size for path in list_real_paths(recording)) / 1e6


def sum_sizes_mb(wildcards):
    if recording := wildcards.get("recording"):
        return get_size_mb(recording)
    selected_names = [
        recording.name
        for (_, name), analysis in STUDY.selections.items()
        if name == wildcards.get("name")
        for recording in analysis.recordings
    ]
    return sum(map(get_size_mb, set(selected_names or STUDY.entries)))


def define_resources(memory_mb, memory_per_mb, minutes, minutes_per_gb):
    def estimate_memory(wildcards, attempt):
        estimate = memory_mb + memory_per_mb * sum_sizes_mb(wildcards)
        return round(min(estimate, MAX_MEMORY_MB)) * 2 ** (attempt - 1)

    def estimate_runtime(wildcards, attempt):
        estimate = minutes + minutes_per_gb * sum_sizes_mb(wildcards) / 1000
        return round(estimate) * 2 ** (attempt - 1)

    return {"mem_mb": estimate_memory, "runtime": estimate_runtime}


VIDEO_JOB = define_resources(1500, 0.02, minutes=15, minutes_per_gb=30)
LONG_JOB = define_resources(2000, 1, minutes=30, minutes_per_gb=60)
SHORT_JOB = define_resources(1500, 0.5, minutes=5, minutes_per_gb=2)
