import tensorflow as tf

from reference import attempt, recorded
from reference.models import described, trained, wavy

layers = tf.layers


def given(*shape):
    tf.set_random_seed(3)
    return tf.placeholder_with_default(wavy(*shape), (None,) + shape[1:])


@recorded
def test_convolutions_and_pooling_follow_the_graphs_seed():
    x = layers.conv2d(given(2, 8, 7, 2), 3, 3, padding="same", activation="relu", kernel_regularizer=tf.nn.l2_loss)
    x = layers.conv2d(layers.dropout(x, 0.3, training=True), 2, (2, 3), dilation_rate=2, use_bias=False, name="wide")
    x = layers.conv2d_transpose(layers.max_pooling2d(x, 2, 1), 3, 3, 2)
    x = layers.average_pooling2d(layers.separable_conv2d(x, 2, 2, 2, "same", depth_multiplier=2), 3, 2, "same")
    line = layers.conv1d(given(2, 9, 2), 3, 2, padding="causal", dilation_rate=2)
    line = layers.average_pooling1d(layers.separable_conv1d(layers.max_pooling1d(line, 2, 1), 2, 3, 2), 2, 1)
    volume = layers.conv3d_transpose(layers.conv3d(given(1, 3, 4, 3, 1), 2, 2), 1, 2, 2, "same")
    return trained([layers.dense(layers.flatten(x), 2), line, layers.max_pooling3d(volume, 2, 2)])


@recorded
def test_channels_first_layers_have_tensorflows_nodes():
    first = {"data_format": "channels_first"}
    ys = [
        layers.conv1d(given(2, 3, 9), 4, 3, **first),
        layers.max_pooling3d(given(2, 3, 4, 4, 4), 2, 2, **first),
        layers.batch_normalization(given(2, 3, 4, 5), 1),
    ]
    return described(), [y.shape for y in ys], layers.Conv2D(4, 3, 2, **first).compute_output_shape([None, 3, 9, 8])


def normalised(training):
    x, rows = given(4, 3, 2, 3), given(4, 3)
    norm, options = layers.batch_normalization, {"training": training, "momentum": 0.7}
    return [
        norm(x, **options),
        norm(x, center=False, scale=False, **options),
        norm(x, 1, fused=False, **options),
        norm(x, [1, 3], **options),
        norm(rows, trainable=False, **options),
        norm(given(4, 3)[:4], virtual_batch_size=2, **options),
        norm(rows, adjustment=lambda shape: (tf.fill(shape[-1:], 1.5), tf.fill(shape[-1:], 0.2)), **options),
        norm(rows, renorm=True, renorm_clipping={"rmax": 1.2, "rmin": 0.9, "dmax": 0.1}, **options),
    ]


@recorded
def test_batch_norm_in_training():
    return trained(normalised(True))


@recorded
def test_batch_norm_in_inference():
    return trained(normalised(False))


@recorded
def test_batch_norm_with_a_fed_mode():
    mode = tf.placeholder(tf.bool, [])
    return trained(normalised(mode), {mode: True})


@recorded
def test_bad_inputs():
    layers.conv2d(given(1, 4, 4, 1), 2, 3, name="taken")
    return [
        attempt(lambda: layers.conv2d(given(4, 4, 1), 2, 3)),
        attempt(lambda: layers.conv2d(tf.placeholder(tf.float32, [1, 4, 4, None]), 2, 3)),
        attempt(lambda: layers.conv2d(given(1, 4, 4, 1), 2, 3, name="taken")),
        attempt(lambda: layers.conv2d(given(1, 4, 4, 1), 2, (3, 3, 3))),
        attempt(lambda: layers.conv2d(given(1, 4, 4, 1), 2, 3, padding="full ")),
        attempt(lambda: layers.batch_normalization(given(2, 3), 0)),
    ]
