"""A one-thread analysis leaves the other cores to other jobs."""

import multiprocessing

import psutil
from threadpoolctl import threadpool_info

from api_schemas.spec import Spec
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse
from tests.support.data import QUESTION, linear


def threads_started_by_boosting():
    frame, process = linear(), psutil.Process()
    # XGBoost's OpenMP is loaded with it, and polars starts its own threads on first use.
    import xgboost  # noqa: F401

    analyse(frame, Spec(**QUESTION, method="logistic"), SERIAL)
    before, settings = {thread.id for thread in process.threads()}, threadpool_info()
    for method in ("auto", "gbm"):
        analyse(frame, Spec(**QUESTION, method=method), SERIAL)
    names = [psutil.Process(thread.id).name() for thread in process.threads() if thread.id not in before]
    # OpenMP's threads keep the name of the one that started them.
    return names.count(process.name()), threadpool_info() == settings


def test_xgboost_starts_no_threads_and_the_callers_settings_stay():
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        assert fresh.apply(threads_started_by_boosting) == (0, True)
