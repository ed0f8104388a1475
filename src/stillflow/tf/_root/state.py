"""Variables."""

from stillflow.state import reference_variables as _reference_variables, resource_variables as _resource_variables
from stillflow.state.assignments import assign, assign_add, assign_sub, count_up_to, is_variable_initialized
from stillflow.state.variable_lists import (
    all_variables,
    assert_variables_initialized,
    global_variables,
    global_variables_initializer,
    global_variables_initializer as initialize_all_variables,
    local_variables,
    local_variables_initializer,
    local_variables_initializer as initialize_local_variables,
    model_variables,
    moving_average_variables,
    report_uninitialized_variables,
    trainable_variables,
    variables_initializer,
    variables_initializer as initialize_variables,
)
from stillflow.state.variables import (
    Variable,
    VariableAggregation,
    VariableSynchronization,
    disable_resource_variables,
    enable_resource_variables,
    resource_variables_enabled,
    variable_creator_scope,
)
