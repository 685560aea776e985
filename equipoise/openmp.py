"""Keeping XGBoost to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import xgboost  # noqa: F401 - loads its OpenMP, so that the controller below finds it
from threadpoolctl import ThreadpoolController

_controller = ThreadpoolController()


@contextmanager
def without_openmp() -> Iterator[None]:
    """For the calling thread. XGBoost copies its inputs on every core whatever `nthread` says, and those threads
    then spin against other jobs.
    """
    with _controller.select(user_api="openmp").limit(limits=1):
        yield
