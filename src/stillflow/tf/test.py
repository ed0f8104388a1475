"""`tf.test`."""

from unittest import mock

from stillflow.lib.testing.benchmarks import Benchmark, benchmark_config
from stillflow.lib.testing.case import TestCase
from stillflow.lib.testing.gradient_checker import compute_gradient, compute_gradient_error
from stillflow.lib.testing.running import (
    StubOutForTesting,
    assert_equal_graph_def,
    create_local_cluster,
    get_temp_dir,
    is_built_with_rocm,
    main,
)
from stillflow.session.local_devices import (
    gpu_device_name,
    is_built_with_cuda,
    is_built_with_cuda as is_built_with_gpu_support,
    is_gpu_available,
)
