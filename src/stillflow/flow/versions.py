"""The switch for version 2 of control flow. It can be read back, and conds and loops are the same either way."""

ENABLE_CONTROL_FLOW_V2 = False


def enable_control_flow_v2() -> None:
    global ENABLE_CONTROL_FLOW_V2
    ENABLE_CONTROL_FLOW_V2 = True


def disable_control_flow_v2() -> None:
    global ENABLE_CONTROL_FLOW_V2
    ENABLE_CONTROL_FLOW_V2 = False


def control_flow_v2_enabled() -> bool:
    return ENABLE_CONTROL_FLOW_V2
