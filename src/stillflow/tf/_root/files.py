"""Files, and parsing what they hold."""

from stillflow.ops.string_joining import string_join
from stillflow.ops.whole_files import matching_files, read_file, write_file
