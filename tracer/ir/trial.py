"""Reading a module in a helper process first, since MLIR's reader crashes or hangs on some damaged input."""

import atexit
import contextlib
import faulthandler
import functools
import os
import pickle
import subprocess
import sys
import threading
from typing import Any

from jax.interpreters import mlir

from tracer.errors import ModuleError
from tracer.ir import editing, parsing
from tracer.ir.verify import verify

_lock = threading.Lock()


def rewritten(source: str | bytes) -> bytes:
    """The bytecode that the helper writes of the module, once it has read and verified it."""
    with _lock:
        helper = _helper(os.getpid())
        try:
            helper.stdin.write(pickle.dumps(source))
            helper.stdin.flush()
            answer: bytes | ModuleError = pickle.load(helper.stdout)
        except BaseException as error:  # after Ctrl-C too, as the next request would get this one's answer
            _stop(helper)
            if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise
            answer = ModuleError("not valid StableHLO: it is so damaged or deeply nested that MLIR's reader gave up")
    if isinstance(answer, ModuleError):
        raise answer
    return answer


@functools.cache
def _helper(owner: int) -> Any:
    """It takes a second to start, so it stays. A fork has another `owner`, and starts its own."""
    program = f"import sys; sys.path[:] = {list(map(str, sys.path))!a}; import {__name__} as trial; trial.serve()"
    pipe = subprocess.PIPE
    helper: Any = subprocess.Popen([sys.executable, "-c", program], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    atexit.register(_stop, helper)
    if not helper.stdout.readline():
        raise OSError(f"cannot start {sys.executable} to check a module")
    return helper


def _stop(helper: Any) -> None:
    _helper.cache_clear()
    helper.kill()
    with contextlib.suppress(OSError), helper:  # closes its pipes, and waits
        pass


def serve() -> None:
    print("ready", flush=True)
    while True:
        source = pickle.load(sys.stdin.buffer)
        _limit_memory((1 << 30) + 50 * len(source))  # a damaged count can ask for all that there is
        faulthandler.dump_traceback_later(10 + len(source) / 1e5, exit=True)
        answer = _rewrite(source)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


def _limit_memory(more: int) -> None:
    if sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[5]) * resource.getpagesize()
        with contextlib.suppress(ValueError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (used + more, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _rewrite(source: str | bytes) -> bytes | ModuleError:
    try:
        module = parsing.read(source, mlir.make_ir_context())
        verify(module)
        # The bindings raise on a name that is not UTF-8, and only text shows some faults of attributes.
        editing.custom_call_targets(module)
        for op in editing.walk(module.operation):
            list(op.attributes)
        return mlir.module_to_bytecode(parsing.parse(module.operation.get_asm(enable_debug_info=True), module.context))
    except ModuleError as error:
        return error
    except Exception as error:
        return ModuleError(f"not valid StableHLO: a name or a size in it is damaged ({error})")
