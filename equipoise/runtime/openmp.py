"""Keeping XGBoost to one thread."""

from dataclasses import replace
from functools import partial

import xgboost  # noqa: F401 - loads its OpenMP, so that the controller below finds it
from threadpoolctl import ThreadpoolController

from equipoise.runtime.threads import Threads

_openmp = ThreadpoolController().select(user_api="openmp")


def without_openmp(threads: Threads) -> Threads:
    """The same threads, with OpenMP limited in each piece of work: that limit holds for one thread alone.

    XGBoost copies its inputs on every core whatever `nthread` says, and those threads then spin against other jobs.
    """
    return replace(threads, context=partial(_openmp.limit, limits=1))
