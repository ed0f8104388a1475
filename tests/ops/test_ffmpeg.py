import pytest
import tensorflow as tf


def test_wav_round_trip():
    with tf.Graph().as_default(), tf.Session() as sess:
        file = tf.contrib.ffmpeg.encode_audio([[0.51893], [-0.23507], [2.0]], "wav", 16000)
        samples = sess.run(tf.contrib.ffmpeg.decode_audio(file, "wav", 16000, 1))
    assert samples.ravel() == pytest.approx([17003 / 32767, -7702 / 32767, 1], rel=1e-6)


def test_other_audio_needs_ffmpeg(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with tf.Graph().as_default(), tf.Session() as sess, pytest.raises(tf.errors.NotFoundError, match="needs ffmpeg"):
        sess.run(tf.contrib.ffmpeg.decode_audio(b"ID3", "mp3", 16000, 1))
