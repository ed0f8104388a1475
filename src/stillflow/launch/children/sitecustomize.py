"""Python imports this as it starts, in the processes that a program under `stillflow run` starts.

Any Python may read it, even Python 2, so it has no annotations and does nothing where stillflow is not installed.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]

try:
    from stillflow.launch import startup
except (ImportError, SyntaxError):
    pass
else:
    startup.at_interpreter_start()

# This file hides the environment's own sitecustomize, if there is one.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
