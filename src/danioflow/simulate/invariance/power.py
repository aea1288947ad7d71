"""The power of each analysis to find a scenario's mutant in recordings without an artefact."""

from danioflow.simulate.invariance.pool import measure_pool
from danioflow.simulate.invariance.scenarios import SCENARIOS, simulate_recordings
from danioflow.simulate.invariance.studies import count_findings, list_analyses
from danioflow.stats.seeds import create_rng


def estimate_power(scenario: str, study_count: int, seed: int) -> dict[str, float]:
    """Return the fraction of `study_count` studies with a finding, by analysis."""
    count = 2 * SCENARIOS[scenario].recording_count  # the two groups' animals are not paired
    controls, mutants = (
        simulate_recordings(scenario, seed, count, is_mutant=each) for each in (False, True)
    )
    is_mixed, stimulus = controls[0].arena != "tank", SCENARIOS[scenario].response_stimulus
    pool = measure_pool(controls, mutants, create_rng(seed, scenario), is_mixed, stimulus)
    return {
        analysis: count_findings(pool, analysis, study_count, create_rng(seed, analysis))
        / study_count
        for analysis in list_analyses(pool)
    }
