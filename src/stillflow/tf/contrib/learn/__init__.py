"""`tf.contrib.learn`."""

from stillflow.lib.learn.experiments import Experiment, RunConfig
from stillflow.lib.learn.first_estimator import Estimator, MetricSpec
from stillflow.lib.train.modes import LearnModeKeys as ModeKeys
