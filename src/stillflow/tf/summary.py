"""Summaries for TensorBoard."""

from stillflow.lib.summaries.makers import (
    audio,
    get_summary_description,
    histogram,
    image,
    merge,
    merge_all,
    scalar,
    tensor_summary,
    text,
)
from stillflow.lib.summaries.recording import all_summary_ops as all_v2_summary_ops, initialize
from stillflow.lib.summaries.writers import FileWriter, FileWriterCache
from stillflow.proto import Event, SessionLog, Summary, SummaryDescription, TaggedRunMetadata
