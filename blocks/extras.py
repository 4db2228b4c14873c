"""Optional libraries."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, which the extra named `extra` installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # It is installed, but something that it imports is not.
        package = module.partition(".")[0].replace("_", "-")
        raise ImportError(f'this needs {package}: pip install "hlo-tracer[{extra}]"', name=module) from error
