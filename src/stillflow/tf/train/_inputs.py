"""Threads, and input pipelines made of queues."""

from stillflow.lib.inputs.batches import (
    batch,
    batch_join,
    maybe_batch,
    maybe_batch_join,
    maybe_shuffle_batch,
    maybe_shuffle_batch_join,
    shuffle_batch,
    shuffle_batch_join,
)
from stillflow.lib.inputs.coordinator import Coordinator, LooperThread
from stillflow.lib.inputs.producers import (
    input_producer,
    limit_epochs,
    match_filenames_once,
    range_input_producer,
    slice_input_producer,
    string_input_producer,
)
from stillflow.lib.inputs.runners import QueueRunner, add_queue_runner, start_queue_runners
