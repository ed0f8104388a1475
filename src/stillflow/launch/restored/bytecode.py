"""The functions that standalone Keras saves as bytecode. Another Python's bytecode can crash this one."""

from __future__ import annotations

import marshal
from typing import Any

from stillflow.base import bytecode
from stillflow.launch import ownership


def dumps(value: Any, *options: Any) -> bytes:
    is_keras = ownership.caller().f_code.co_name == "func_dump"
    return bytecode.dumps(value) if is_keras else marshal.dumps(value, *options)


def loads(content: Any) -> Any:
    frame = ownership.caller()
    if frame.f_code.co_name == "func_load" and not bytecode.is_ours(content):
        name = (frame.f_back or frame).f_locals.get("config", {}).get("name")
        raise RuntimeError(  # Keras takes a ValueError for a sign of an older encoding
            f"{bytecode.refusal(name)} Build the model with its own code and call `load_weights`."
        )
    return marshal.loads(content)
