"""Messages through the `tensorflow` logger."""

from logging import DEBUG, ERROR, FATAL, INFO, WARN

from stillflow.base.logs import (
    debug,
    error,
    fatal,
    flush,
    get_verbosity,
    info,
    log,
    log as vlog,
    log_every_n,
    log_first_n,
    log_if,
    set_verbosity,
    task_level_status_message as TaskLevelStatusMessage,
    warning,
    warning as warn,
)
