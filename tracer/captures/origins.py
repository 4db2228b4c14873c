"""Telling whose code a function, a class or a module is."""

import enum
import sys
import types
from typing import Any

from tracer.errors import is_built_on_tracer, is_library_file

# Nothing marks an installed package as the user's own, so each is taken to be, unless it is listed here.
# Following the code of one of these would take seconds, and would find only its caches and registries.
_LARGE_LIBRARIES = """
    IPython PIL _pytest absl astropy attr autograd autoray chex cirq cupy cvxpy dask dateutil diffrax equinox flax h5py
    ipykernel ipywidgets jax jaxlib joblib loguru matplotlib ml_dtypes mpmath networkx numba numpy openfermion
    opt_einsum optax pandas pennylane pennylane_lightning pint plotly polars pyarrow pydantic pyscf pytest qiskit
    qiskit_aer qiskit_algorithms qiskit_nature quimb qutip requests rich rustworkx scipy seaborn skimage sklearn
    statsmodels symengine sympy tensorflow torch tqdm traitlets wandb xarray yaml
"""
_LIBRARIES = frozenset(_LARGE_LIBRARIES.split()) | sys.stdlib_module_names
_HEAP_TYPE = 1 << 9


class Origin(enum.Enum):
    USER = enum.auto()
    INSTALLED = enum.auto()  # a package that may well be the user's
    LIBRARY = enum.auto()  # Python's own, or a well-known one
    TRACER = enum.auto()  # this package, or one that is built on it


def origin_of(item: Any) -> Origin:
    """The origin of a function, a class or a module, or else of the object's class."""
    file: str | None
    if type(item) is types.FunctionType:
        file = item.__code__.co_filename
        if file.startswith("<"):  # generated code belongs to the module that it runs in
            file = item.__globals__.get("__file__") or file
    elif issubclass(type(item), types.ModuleType):
        file = vars(item).get("__file__")
    else:
        cls = item if issubclass(type(item), type) else type(item)
        if cls.__module__ == "builtins" and cls.__flags__ & _HEAP_TYPE:  # a class that `exec` made
            return Origin.USER
        file = getattr(sys.modules.get(str(cls.__module__)), "__dict__", {}).get("__file__")
    if file is not None and is_built_on_tracer(file):
        return Origin.TRACER
    if file is not None and not is_library_file(file):
        return Origin.USER
    if (package := package_of(item)) in _LIBRARIES:
        return Origin.LIBRARY
    return Origin.USER if file is None or package == "__main__" else Origin.INSTALLED


def is_users(item: Any) -> bool:
    return origin_of(item) in (Origin.USER, Origin.INSTALLED)


def package_of(item: Any) -> str:
    if type(item) is types.FunctionType:  # `functools.wraps` copies `__module__`, but not the globals
        name = item.__globals__.get("__name__")
    elif issubclass(type(item), types.ModuleType):
        name = vars(item).get("__name__")
    else:
        name = (item if issubclass(type(item), type) else type(item)).__module__
    return str(name).partition(".")[0]
