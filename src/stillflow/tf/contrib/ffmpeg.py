"""`tf.contrib.ffmpeg`."""

from stillflow.ops.ffmpeg import decode_audio, encode_audio
