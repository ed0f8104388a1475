"""Starting a program that has flags."""

from stillflow.lib.command_line import run
from stillflow.tf import flags
