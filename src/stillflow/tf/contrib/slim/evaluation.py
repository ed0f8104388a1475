"""`slim.evaluation`."""

from stillflow.formats.state_files import checkpoints_iterator, wait_for_new_checkpoint
from stillflow.lib.harness.evaluation import evaluation_loop, slim_evaluate_once as evaluate_once
