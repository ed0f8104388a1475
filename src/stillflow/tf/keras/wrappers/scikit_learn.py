"""`tf.keras.wrappers.scikit_learn`."""

from stillflow.lib.keras.scikit_learn import KerasClassifier, KerasRegressor
