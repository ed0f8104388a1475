"""`tf.estimator`."""

from stillflow.lib.estimator.canned import (
    BaselineClassifier,
    BaselineRegressor,
    DNNClassifier,
    DNNLinearCombinedClassifier,
    DNNLinearCombinedRegressor,
    DNNRegressor,
    LinearClassifier,
    LinearRegressor,
)
from stillflow.lib.estimator.estimator import Estimator
from stillflow.lib.estimator.exporting import BestExporter, Exporter, FinalExporter, LatestExporter
from stillflow.lib.estimator.extensions import add_metrics, classifier_parse_example_spec, regressor_parse_example_spec
from stillflow.lib.estimator.run_config import RunConfig
from stillflow.lib.estimator.specs import EstimatorSpec, WarmStartSettings
from stillflow.lib.estimator.training import EvalSpec, TrainSpec, train_and_evaluate
from stillflow.lib.harness.hooks import (
    FeedFnHook,
    FinalOpsHook,
    GlobalStepWaiterHook,
    LoggingTensorHook,
    NanLossDuringTrainingError,
    NanTensorHook,
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StopAtStepHook,
)
from stillflow.lib.harness.writing_hooks import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    ProfilerHook,
    StepCounterHook,
    SummarySaverHook,
)
from stillflow.lib.saving.warm_starts import VocabInfo
from stillflow.lib.train.modes import ModeKeys
