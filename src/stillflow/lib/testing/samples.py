"""Made-up data for tests of models."""

from __future__ import annotations

from typing import Any

import numpy as np


def get_test_data(
    train_samples: int, test_samples: int, input_shape: Any, num_classes: int, random_seed: int | None = None
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """Examples and labels to train on and to test on. Each class is a random pattern under normal noise."""
    if random_seed is not None:
        np.random.seed(random_seed)
    patterns = 2 * num_classes * np.random.random((num_classes, *input_shape))
    labels = np.random.randint(num_classes, size=train_samples + test_samples)
    examples = (patterns[labels] + np.random.normal(size=(len(labels), *input_shape))).astype(np.float32)
    return (examples[:train_samples], labels[:train_samples]), (examples[train_samples:], labels[train_samples:])
