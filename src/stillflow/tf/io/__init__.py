"""Reading and writing files, and parsing what they hold."""

from stillflow.lib.saving.meta_graphs import write_graph
from stillflow.ops.whole_files import matching_files, read_file, write_file
