"""The libraries that most jobs need. Importing this file loads them, ready for use."""

import gc
import signal
from importlib import import_module
from io import BytesIO

# The fork server starts with SIGINT blocked. During these imports, Ctrl-C ends it silently.
if hasattr(signal, "pthread_sigmask") and signal.SIGINT in signal.pthread_sigmask(
    signal.SIG_BLOCK, ()
):
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})

for name in """
    danioflow.cli danioflow.runner.job danioflow.runner.fork_server
    snakemake.io snakemake.iocontainers snakemake.logging psutil
    pandas pyarrow.parquet pyarrow.csv pyarrow.dataset pyarrow.pandas_compat
    scipy.stats scipy.ndimage statsmodels.stats.multitest
""".split():  # noqa: SIM905
    import_module(name)
import_module("numba.core.registry").cpu_target.target_context.refresh()
# matplotlib loads much of itself, and its fonts, only when it first draws.
figure = import_module("danioflow.figures.theme").create_figure(1, 1)
figure.subplots().imshow([[0]])
for file_format in "pdf", "svg", "png":
    figure.savefig(BytesIO(), format=file_format)
# Each job records its libraries' versions, and reading those takes longer than a short job.
import_module("danioflow.io.provenance").get_versions(
    ["numpy", "pandas", "pyarrow", "scipy", "numba", "matplotlib", "statsmodels", "msgspec"]
)
gc.freeze()  # or each job's collector would walk, and so copy, all of this
