import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_info, threadpool_limits

from danioflow import fit_speed_model


def count_blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_the_optimizer_runs_on_one_blas_thread_and_restores_the_limit(monkeypatch):
    thread_counts, minimize = set(), optimize.minimize

    def record_threads(*args, **kwargs):
        thread_counts.add(count_blas_threads())
        return minimize(*args, **kwargs)

    monkeypatch.setattr(optimize, "minimize", record_threads)
    speed = np.random.default_rng(1).gamma(4, np.repeat([1.0, 5.0] * 5, 30))
    with threadpool_limits(2):
        fit_speed_model(speed, model=2)
        assert (thread_counts, count_blas_threads()) == ({1}, 2)
