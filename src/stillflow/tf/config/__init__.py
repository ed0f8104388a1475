"""`tf.config`."""

from stillflow.session.configuration import (
    experimental_list_devices,
    get_soft_device_placement,
    set_soft_device_placement,
)
