"""Numba, for the few loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use, keep the result on disk, and let other threads run meanwhile."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    # With no folder to write to, each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(F, dispatcher)
