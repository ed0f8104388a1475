"""`tf.autograph`."""

from stillflow.lib.internals import do_not_convert, set_verbosity
