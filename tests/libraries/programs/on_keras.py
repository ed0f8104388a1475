"""Keras: images, sequences, every optimizer, a loss and a layer of one's own, callbacks and files.

On 1.15, Keras may change a weight while another's gradient still reads it. `clipnorm` makes it wait for all of them.
Adam's count of steps races too, so it starts where one more makes no difference.
"""

import glob

import keras
import numpy as np
import tensorflow as tf
from keras import backend as K, layers
from printing import digest, say, show

np.random.seed(1)
images, labels = np.random.randn(24, 8, 8, 2), np.random.randint(3, size=24)
words = keras.preprocessing.sequence.pad_sequences([np.random.randint(1, 9, 2 + n % 4) for n in range(24)])
onehot = keras.utils.to_categorical(labels)


def fit(label, model, x, y, **options):
    history = model.fit(x, y, batch_size=8, epochs=2, verbose=0, **options).history
    for key in sorted(history):
        show(label + " " + key, history[key])
    digest(label + " weights", model.get_weights())


def convolutional():
    image = keras.Input((8, 8, 2))
    x = layers.Conv2D(4, 3, padding="same", use_bias=False, kernel_initializer="he_normal")(image)
    x = layers.LeakyReLU()(layers.BatchNormalization(momentum=0.7)(x))
    wide = layers.Conv2D(4, 3, dilation_rate=2, padding="same", activation="selu")(x)
    x = layers.MaxPooling2D()(layers.add([x, wide]))
    x = layers.concatenate([layers.Conv2DTranspose(2, 2, strides=2)(x), layers.UpSampling2D()(x)])
    x = layers.SeparableConv2D(3, 3, activation="tanh")(layers.ZeroPadding2D()(layers.Cropping2D(1)(x)))
    x = layers.Dropout(0.3)(layers.Flatten()(layers.AveragePooling2D()(x)))
    classes = layers.Dense(3, activation="softmax", kernel_constraint=keras.constraints.max_norm(1))(x)
    model = keras.Model(image, classes)
    model.compile(keras.optimizers.SGD(0.05, momentum=0.9, clipnorm=1), "categorical_crossentropy", ["accuracy"])
    say(*[weight.name for weight in model.weights])
    callbacks = [keras.callbacks.TensorBoard("board", histogram_freq=1), keras.callbacks.ModelCheckpoint("whole.h5")]
    fit("images", model, images, onehot, validation_split=1 / 3, class_weight={0: 1, 1: 2, 2: 0.5}, callbacks=callbacks)
    events = tf.train.summary_iterator(glob.glob("board/events*")[0])
    say(len({value.tag for event in events for value in event.summary.value}), "tags")
    saliency = K.function([image, K.learning_phase()], K.gradients(classes[:, 0], image))
    digest("saliency", saliency([images[:2], 0]))
    K.clear_session()
    model = keras.models.load_model("whole.h5")
    show("loaded", model.evaluate(images, onehot, verbose=0), model.train_on_batch(images, onehot))
    model.save_weights("weights.h5")
    twin = keras.models.model_from_json(model.to_json())
    twin.load_weights("weights.h5")
    show("twin", twin.predict(images[:1]))


def recurrent():
    model = keras.models.Sequential()
    model.add(layers.Embedding(9, 4, mask_zero=True))
    model.add(layers.Bidirectional(layers.LSTM(3, recurrent_initializer="uniform", return_sequences=True)))
    model.add(layers.TimeDistributed(layers.Dense(3, activity_regularizer=keras.regularizers.l1(1e-3))))
    model.add(layers.GRU(4, recurrent_initializer="uniform", dropout=0.2, recurrent_dropout=0.2))
    model.add(layers.Dense(3, activation="softmax"))
    model.compile(keras.optimizers.RMSprop(0.02, clipnorm=9), "sparse_categorical_crossentropy")
    fit("words", model, words, labels)
    model = keras.models.Sequential()
    model.add(layers.Conv1D(3, 2, padding="causal", batch_input_shape=(8, 8, 2)))
    model.add(layers.SimpleRNN(1, stateful=True))
    model.compile(keras.optimizers.Adagrad(clipnorm=9), "logcosh")
    fit("stateful", model, images[:, 0], labels, shuffle=False)


class Sampling(layers.Layer):
    def call(self, inputs):
        mean, spread = inputs
        self.add_loss(K.mean(K.square(mean) + K.exp(spread) - spread - 1), inputs)
        return mean + K.exp(spread / 2) * K.random_normal(K.shape(mean))

    def compute_output_shape(self, shapes):
        return shapes[0]


def variational():
    row = keras.Input((16,))
    code = Sampling()([layers.Dense(2)(row), layers.Dense(2)(layers.Lambda(lambda x: x / 2)(row))])
    model, rows = keras.Model(row, layers.Dense(16)(layers.PReLU()(code))), images[:, 0].reshape(24, 16)
    model.compile(keras.optimizers.RMSprop(0.02, clipnorm=9), lambda truth, guess: K.sum(K.abs(truth - guess), -1))
    batches = ((rows[n % 3 :: 3], rows[n % 3 :: 3]) for n in range(100))
    show("variational", model.fit_generator(batches, 3, epochs=2, verbose=0).history["loss"])


def optimizers():
    for name in ("sgd", "rmsprop", "adagrad", "adadelta", "adam", "adamax", "nadam", "of tensorflow"):
        model = keras.models.Sequential([layers.Dense(1, activation="sigmoid", input_shape=(8,))])
        chosen = keras.optimizers.TFOptimizer(tf.train.AdamOptimizer(0.1)) if " " in name else name
        model.compile(chosen, "binary_crossentropy")
        if "adam" in name:
            K.set_value(model.optimizer.iterations, 10**5)
        fit(name, model, images[:, 0, :, 0], labels > 0)


def from_tensors():
    x, y = (
        tf.data.Dataset.from_tensors((images[:, 0, 0].astype("f"), onehot.astype("f")))
        .repeat()
        .make_one_shot_iterator()
        .get_next()
    )
    given = keras.Input(tensor=x)
    model = keras.Model(given, layers.Dense(3)(given))
    model.compile("sgd", "mse", target_tensors=[y])
    show("tensors", model.fit(steps_per_epoch=2, epochs=2, verbose=0).history["loss"])


for part in (convolutional, recurrent, variational, optimizers, from_tensors):
    K.clear_session()
    part()
