"""`tf.estimator.tpu`."""

from stillflow.lib.estimator.tpu import InputPipelineConfig, RunConfig, TPUConfig, TPUEstimator, TPUEstimatorSpec
