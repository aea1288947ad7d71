"""The Snakemake adapter, which holds every use of its internals, and the runtime of a job."""
