"""`tf.contrib.learn`."""

from stillflow.lib.train.modes import LearnModeKeys as ModeKeys
