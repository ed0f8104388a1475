"""Command-line flags: Abseil's, parsed on first use."""

from absl.flags import *

from stillflow.lib.command_line import (  # type: ignore[assignment]
    FLAGS,
    define_boolean as DEFINE_bool,
    define_boolean as DEFINE_boolean,
    define_float as DEFINE_float,
    define_integer as DEFINE_integer,
    define_string as DEFINE_string,
)
