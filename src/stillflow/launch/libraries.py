"""Which release of Keras can run on TensorFlow 1."""

from __future__ import annotations

import importlib.util
import os

from stillflow.launch import ownership

KERAS = "keras==2.3.1"


def check_keras() -> None:
    """Refuse a Keras that was made for TensorFlow 2, before it fails in ways that say nothing."""
    spec = importlib.util.find_spec("keras")
    if spec is None or spec.origin is None or ownership.is_old(spec.origin):
        return
    from importlib import metadata

    found = metadata.distributions(name="keras", path=[os.path.dirname(os.path.dirname(spec.origin))])
    version = next((distribution.version for distribution in found), "2.4 or later")
    raise ImportError(
        f"The installed Keras is version {version}, which needs TensorFlow 2. "
        f"The last one for TensorFlow 1 comes with: pip install {KERAS}",
        name="keras",
    )
