"""A Snakemake logger plugin, which passes the events of a run to the display."""

import logging
from types import ModuleType
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from danioflow.runner.display import Display

_PLUGIN_NAME = "danioflow"


class _DisplayHandler(LogHandlerBase):
    """Replaces Snakemake's terminal output. Its log file still gets every record."""

    display: Display
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def emit(self, record: Any) -> None:
        match getattr(record, "event", None):
            case LogEvent.RUN_INFO:
                self.display.job_count = record.stats["total"]
            case LogEvent.JOB_INFO:
                name = " ".join([record.rule_name.replace("_", " "), *record.wildcards.values()])
                self.display.start_job(record.jobid, name, record.log)
            case LogEvent.JOB_FINISHED:
                self.display.finish_job(record.job_id)
            case LogEvent.JOB_ERROR:
                self.display.fail_job(record.jobid, record.rule_msg, record.log)
            case LogEvent.GROUP_ERROR:
                self.display.fail_group([member["jobid"] for member in record.job_error_info])
            case _ if record.levelno >= logging.ERROR:
                self.display.errors.append((getattr(record, "exception", ""), record.getMessage()))
            case _ if record.levelno >= logging.WARNING:
                self.display.print_message(record.getMessage().strip())


def register_display(display: Display) -> str:
    """Register a logger plugin that reports to `display`, and return its name for `--logger`."""
    plugin = ModuleType(_PLUGIN_NAME)
    vars(plugin)["LogHandler"] = type("LogHandler", (_DisplayHandler,), {"display": display})
    registry = LoggerPluginRegistry()
    registry.register_plugin(registry.module_prefix + _PLUGIN_NAME, plugin)
    return _PLUGIN_NAME
