"""`tf.metrics`."""

from stillflow.lib.metrics.means import (
    accuracy,
    mean,
    mean_absolute_error,
    mean_cosine_distance,
    mean_relative_error,
    mean_squared_error,
    mean_tensor,
    percentage_below,
    root_mean_squared_error,
)
from stillflow.lib.metrics.outcomes import (
    false_negatives,
    false_positives,
    precision,
    recall,
    true_negatives,
    true_positives,
)
from stillflow.lib.metrics.per_class import mean_iou, mean_per_class_accuracy
from stillflow.lib.metrics.rankings import (
    average_precision_at_k,
    average_precision_at_k as sparse_average_precision_at_k,
    precision_at_k,
    precision_at_k as sparse_precision_at_k,
    precision_at_top_k,
    recall_at_k,
    recall_at_top_k,
)
from stillflow.lib.metrics.thresholds import (
    auc,
    false_negatives_at_thresholds,
    false_positives_at_thresholds,
    precision_at_thresholds,
    recall_at_thresholds,
    sensitivity_at_specificity,
    specificity_at_sensitivity,
    true_negatives_at_thresholds,
    true_positives_at_thresholds,
)
