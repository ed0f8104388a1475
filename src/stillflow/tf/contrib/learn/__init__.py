"""`tf.contrib.learn`."""

from stillflow.lib.learn.experiments import Experiment, RunConfig
from stillflow.lib.train.modes import LearnModeKeys as ModeKeys
