"""`tf.contrib.integrate`."""

from stillflow.lib.integration import odeint, odeint_fixed
