"""WAV files of 16-bit samples."""

from __future__ import annotations

import io
import struct
import wave

import numpy as np

_SCALE = 1 << 15


def encode(audio: np.ndarray, rate: int) -> bytes:
    """`audio` is [frames, channels], from -1 to 1."""
    if rate <= 0 or not 0 < audio.shape[1] < 1 << 15:
        raise ValueError(f"A WAV file cannot have {audio.shape[1]} channels at a sample rate of {rate}")
    scaled = np.nan_to_num(audio.astype(np.float64) * _SCALE, nan=-_SCALE)
    samples = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -_SCALE, _SCALE - 1).astype(np.int16)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((audio.shape[1], 2, rate, len(audio), "NONE", ""))
        file.writeframes(samples.tobytes())
    return content.getvalue()


def decode(content: bytes) -> tuple[np.ndarray, int]:
    """The samples as [frames, channels], and their rate."""
    try:
        # The size of the whole is often wrong in files that were streamed, and is not needed.
        with wave.open(io.BytesIO(content[:4] + b"\xff\xff\xff\xff" + content[8:])) as file:
            channels, width, rate, frames, *_ = file.getparams()
            data = file.readframes(frames)
    except (wave.Error, EOFError, RuntimeError, struct.error) as error:
        raise ValueError(f"The data is not a WAV file of 16-bit PCM samples: {error or 'it is cut short'}") from None
    if width != 2:
        raise ValueError(f"Only 16-bit WAV files can be read, but this one has {8 * width} bits per sample")
    if len(data) != frames * channels * 2:
        raise ValueError(f"The WAV data is cut short: it has {len(data)} of {frames * channels * 2} bytes")
    return np.frombuffer(data, np.int16).reshape(frames, channels) / np.float32(_SCALE), rate
