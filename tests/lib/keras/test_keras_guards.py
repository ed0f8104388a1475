"""What 1.15 does not do, or cannot be asked: careful files, cuDNN layers on a CPU, and eager models."""

import base64
import json
import os

import numpy as np
import pytest
import tensorflow as tf

from stillflow.lib.keras.saving import hdf5
from stillflow.session.eager import eager_mode

keras, L = tf.keras, tf.keras.layers
X, Y = np.float32(np.random.RandomState(0).randn(4, 3, 2)), np.float32(np.random.RandomState(1).rand(4, 2))


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    with tf.Graph().as_default():
        yield


def stack(*sizes):
    return keras.Sequential([L.InputLayer((2,)), *(L.Dense(n, name=f"d{i}") for i, n in enumerate(sizes))])


@pytest.mark.parametrize("by_name", [False, True])
def test_a_file_that_does_not_fit_changes_no_weight(by_name):
    stack(3, 4).save_weights("w.h5")
    model = stack(3, 5)
    before = model.get_weights()
    with pytest.raises(ValueError, match=r"'d1'.*\(3, 5\).*\(3, 4\)"):
        model.load_weights("w.h5", by_name)
    np.testing.assert_equal(model.get_weights(), before)


def test_a_failed_save_leaves_the_old_file(monkeypatch):
    model = stack(3)
    model.save("m.h5")
    monkeypatch.setattr(hdf5, "write_variables", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        stack(4).save("m.h5")
    assert os.listdir() == ["m.h5"]
    np.testing.assert_equal(keras.models.load_model("m.h5").get_weights(), model.get_weights())


def test_a_lambda_of_another_python_is_refused_with_the_way_round():
    config = json.loads(keras.Sequential([L.Lambda(lambda x: x * 2, input_shape=(2,), name="twice")]).to_json())
    config["config"]["layers"][0]["config"]["function"][0] = base64.b64encode(b"\xe3\x01\x00\x00\x00").decode()
    with pytest.raises(ValueError, match=r"'twice'.*custom_objects.*load_weights"):
        keras.models.model_from_json(json.dumps(config))
    model = keras.models.model_from_json(json.dumps(config), {"twice": lambda x: x * 2})
    np.testing.assert_equal(model.predict(Y), Y * 2)


@pytest.mark.parametrize("kind, options", [("LSTM", {}), ("GRU", {"reset_after": True})])
def test_cudnn_layers_agree_with_the_plain_ones_that_load_their_weights(kind, options):
    fast = keras.Sequential([getattr(L, f"CuDNN{kind}")(3, bias_initializer="uniform", input_shape=(3, 2))])
    plain = keras.Sequential([getattr(L, kind)(3, recurrent_activation="sigmoid", input_shape=(3, 2), **options)])
    expected = fast.predict(X)
    for source, target in ((fast, plain), (plain, fast)):
        source.save_weights("w.h5")
        target.load_weights("w.h5")
        np.testing.assert_allclose(target.predict(X), expected, atol=1e-6)


def test_datasets_come_from_the_cache_and_a_missing_file_is_named(tmp_path):
    os.mkdir("datasets")
    np.savez("datasets/mnist.npz", x_train=[1], y_train=[2], x_test=[3], y_test=[4])
    assert np.ravel(keras.datasets.mnist.load_data()).tolist() == [1, 2, 3, 4]
    with pytest.raises(OSError, match=f"Put a.txt in {tmp_path}/datasets"):
        keras.utils.get_file("a.txt", (tmp_path / "absent").as_uri())
    with pytest.raises(OSError, match="hash"):
        keras.utils.get_file("b.npz", (tmp_path / "datasets/mnist.npz").as_uri(), file_hash="0" * 64)
    assert os.listdir("datasets") == ["mnist.npz"]


class Subclass(keras.Model):
    def __init__(self, layers):
        super().__init__()
        self.parts = layers

    def call(self, x):
        for layer in self.parts:
            x = layer(x)
        return x


@pytest.mark.parametrize("kind", ["functional", "eager functional", "subclass"])
def test_eager_models_train_as_those_in_a_graph(kind):
    def trained():
        layers = [L.BatchNormalization(), L.GRU(2), L.Dense(2, activity_regularizer="l2", kernel_regularizer="l1")]
        model, x = Subclass(layers), L.Input((3, 2))
        if kind != "subclass":
            model = keras.Model(x, layers[2](layers[1](layers[0](x)) * 2))
        model.compile("adam", "mse", ["mae"], run_eagerly=kind == "eager functional" and tf.executing_eagerly())
        model.predict(X)
        model.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) ** 2 for w in model.get_weights()])
        history = model.fit(tf.data.Dataset.from_tensors((X, Y)).repeat(2), epochs=2, verbose=0).history
        model.save_weights("w")
        model.train_on_batch(X, Y)
        model.load_weights("w")
        return [*history["loss"], *history["mean_absolute_error"], *keras.backend.get_value(model(X)).ravel()]

    expected = trained()
    with eager_mode():
        np.testing.assert_allclose(trained(), expected, rtol=1e-4)
