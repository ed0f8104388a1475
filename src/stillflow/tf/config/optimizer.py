"""`tf.config.optimizer`."""

from stillflow.session.configuration import get_experimental_options, get_jit, set_experimental_options, set_jit
