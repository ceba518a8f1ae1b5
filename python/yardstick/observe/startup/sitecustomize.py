"""Python imports this as it starts, when this folder is on PYTHONPATH.

It loads the folder above as `yardstick_observe`, so that nothing else of ours becomes importable, and then
gives way to the `sitecustomize` that it hid.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any


def load(spec: Any) -> Any:
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


here = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != here]
package = os.path.join(os.path.dirname(here), "__init__.py")
load(spec_from_file_location("yardstick_observe", package)).start()
if users_own := PathFinder.find_spec("sitecustomize"):
    load(users_own)
