"""WAV files."""

from stillflow.ops.audio import decode_wav, encode_wav
