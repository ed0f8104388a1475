"""`tf.train.queue_runner`."""

from stillflow.lib.inputs.runners import QueueRunner, add_queue_runner, start_queue_runners
