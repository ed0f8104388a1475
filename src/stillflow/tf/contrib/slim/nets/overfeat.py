"""`slim.nets.overfeat`."""

from stillflow.lib.slim.nets.stacks import overfeat, overfeat_arg_scope
