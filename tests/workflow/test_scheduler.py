import pytest
from snakemake.scheduling.job_scheduler import JobScheduler

from danioflow.runner import launch


@pytest.mark.parametrize("limit", [[], ["--max-jobs-per-timespan", "50/1s"]])
def test_finished_jobs_leave_no_timers_unless_a_limit_is_asked_for(write, monkeypatch, limit):
    write(
        {
            "config/config.yaml": "recordings: recordings.csv",
            "recordings.csv": "recording,path,arena\none,one.csv,plate24",
            "one.csv": "animal,start_s,activity\nA1,0,1\nA1,1,0",
        }
    )
    timers = []
    monkeypatch.setattr(JobScheduler, "_schedule_reevalutation", lambda _, s: timers.append(s))
    assert launch.run_workflow(["activity", "--quiet", "all", *limit])
    assert bool(timers) == bool(limit)
