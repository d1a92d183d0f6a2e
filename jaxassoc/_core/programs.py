"""A bound on the compiled programs that the library keeps.

JAX keeps a program for every shape and static argument that it has seen. On a CPU each one holds
dozens or hundreds of memory maps, and Linux ends a process that has 65,530.
"""

import threading
import weakref
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import jax

MOST_PROGRAMS = 256
MOST_MAPS = 50_000  # which large programs reach before they are many
MAPS = Path("/proc/self/maps")

_programs: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_lock, _tracing = threading.Lock(), threading.local()


def bounded_jit(function: Callable[..., Any], static: tuple[str, ...], **options: Any) -> Any:
    """`jax.jit`, whose programs count towards the bound. Only tracing does any more work."""

    @wraps(function)
    def counted(*args: Any, **kwargs: Any) -> Any:
        if getattr(_tracing, "active", False):  # this becomes part of its caller's program
            return function(*args, **kwargs)
        _make_room(itself())
        _tracing.active = True
        try:
            return function(*args, **kwargs)
        finally:
            _tracing.active = False

    jitted = jax.jit(counted, static_argnames=static, **options)
    itself = weakref.ref(jitted)  # a function that is dropped frees its programs at once
    return jitted


def _make_room(jitted: Any) -> None:
    """Count a new program. At the bound, the functions that have the most forget theirs."""
    with _lock:
        total = sum(_programs.values())
        if total >= MOST_PROGRAMS or (total % 8 == 7 and _maps() > MOST_MAPS):
            while sum(_programs.values()) > total // 2:
                fullest = max(_programs, key=_programs.__getitem__)
                fullest.clear_cache()
                del _programs[fullest]
        if jitted is not None:
            _programs[jitted] = _programs.get(jitted, 0) + 1


def _maps() -> int:
    return MAPS.read_bytes().count(b"\n") if MAPS.exists() else 0
