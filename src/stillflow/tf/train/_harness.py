"""Monitored sessions, hooks and Supervisor."""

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
from stillflow.lib.harness.monitored import MonitoredSession, MonitoredTrainingSession, SingularMonitoredSession
from stillflow.lib.harness.preparation import (
    ChiefSessionCreator,
    Scaffold,
    SessionCreator,
    SessionManager,
    WorkerSessionCreator,
)
from stillflow.lib.harness.supervisor import Supervisor, basic_train_loop
from stillflow.lib.harness.writing_hooks import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    ProfilerHook,
    StepCounterHook,
    SummarySaverHook,
)
