"""Strings and their hashes."""

from stillflow.ops.hashing import (
    fingerprint,
    string_to_hash_bucket,
    string_to_hash_bucket_fast,
    string_to_hash_bucket_strong,
)
from stillflow.ops.number_text import as_string, decode_csv, string_to_number
from stillflow.ops.string_joining import reduce_join
from stillflow.ops.strings import decode_base64, encode_base64, regex_replace, string_strip
from stillflow.ops.substrings import string_split, substr
