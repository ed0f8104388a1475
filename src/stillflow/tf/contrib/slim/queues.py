"""`tf.contrib.slim.queues`."""

from stillflow.lib.slim.data.reading import NestedQueueRunnerError, queue_runners as QueueRunners
