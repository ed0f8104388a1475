import numpy as np
import tensorflow as tf

from reference import Case, complexes, floats, recorded, run, table

signal = tf.signal


def rebuilt(spectra, length, step, fft_length=None):
    return signal.inverse_stft(spectra, length, step, fft_length, signal.inverse_stft_window_fn(step))


def cosines(x):
    return [
        signal.dct(x, 1),
        signal.dct(x),
        signal.dct(x, 2, 3, norm="ortho"),
        signal.idct(x),
        signal.idct(x, norm="ortho"),
        signal.mfccs_from_log_mel_spectrograms(x),
    ]


test_transforms = table(
    Case(
        "complex",
        lambda x: [f(x) for f in (tf.fft, tf.ifft, tf.fft2d, tf.ifft2d, tf.fft3d, tf.ifft3d)],
        [complexes(2, 3, 4)],
        bad=[[complexes(2)]],
    ),
    Case("rfft", lambda x, *n: [signal.rfft(x, *n)], [floats(2, 5)], [floats(2, 3), [8]], same_nodes=False),
    Case("irfft", signal.irfft, [complexes(2, 4)], [complexes(2), [7]], same_nodes=False),
    Case(
        "planes",
        lambda x, z: [signal.rfft2d(x), signal.irfft2d(z)],
        [floats(2, 3, 4), complexes(2, 3, 3)],
        same_nodes=False,
    ),
    Case(
        "blocks",
        lambda x, z: [signal.rfft3d(x, [2, 2, 5]), signal.irfft3d(z)],
        [floats(2, 3, 4), complexes(2, 3, 3)],
        order=0,
        same_nodes=False,
    ),
    Case(
        "shifts",
        lambda x, *axes: [signal.fftshift(x, *axes), signal.ifftshift(x, *axes)],
        [floats(3, 4)],
        [floats(3, 5), 1],
        same_nodes=False,
    ),
    Case(cosines, [floats(2, 5)], same_nodes=False),
)

test_frames = table(
    Case(signal.frame, [floats(2, 9), 4, 2], [floats(7, 2), 3, 2, True, 5, 0], [floats(2), 4, 1], same_nodes=False),
    Case(signal.overlap_and_add, [floats(2, 3, 4), 3], [floats(3, 2), 2], same_nodes=False),
    Case(signal.stft, [floats(2, 20), 6, 4], [floats(11), 5, 3, 6, signal.hamming_window, True], same_nodes=False),
    Case(rebuilt, [complexes(2, 3, 5), 6, 2], [complexes(3, 3), 6, 3, 4], same_nodes=False),
)


@recorded(tolerance=1e-4)
def test_windows_and_mel_bands():
    length = tf.placeholder_with_default(6, [])
    results = [signal.hann_window(n, periodic) for n in (1, 4, 5, length) for periodic in (True, False)]
    results += [
        signal.linear_to_mel_weight_matrix(),
        tf.contrib.signal.linear_to_mel_weight_matrix(4, 9, 16000, 0, 8000, tf.float64),
    ]
    return run([results, signal.stft(np.float32(np.arange(14)), length, 3)])
