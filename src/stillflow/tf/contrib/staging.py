"""`tf.contrib.staging`."""

from stillflow.lib.inputs.staging import StagingArea
