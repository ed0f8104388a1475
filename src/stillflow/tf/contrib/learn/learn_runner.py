"""`tf.contrib.learn.learn_runner`."""

from stillflow.lib.learn.experiments import run
