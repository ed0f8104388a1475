"""`tf.keras.estimator`."""

from stillflow.lib.keras.estimators import model_to_estimator
