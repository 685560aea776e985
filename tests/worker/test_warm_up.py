"""After its warm-up, a sandbox's jobs import and compile nothing."""

import multiprocessing
import sys

from numba.core import event

from api_schemas.spec import Spec
from equipoise.adjustments import ADJUSTMENTS
from equipoise.analysis import analyse
from equipoise.learners import LEARNERS
from equipoise.run import SERIAL
from tests.support.data import QUESTION, mixed
from worker.compute import warm_up

OPTIONS = [
    *({"method": method} for method in LEARNERS if method != "provided"),
    *(
        {"method": "provided", "score_column": "given", "adjustment": adjustment, "estimand": "att"} | more
        for adjustment in ADJUSTMENTS
        for more in ({}, {"sample_weight": "weight", "trim": "crump", "outcome_model": "linear"})
    ),
    {"method": "logistic", "adjustment": "nearest_matching", "caliper": 1, "ratio": 2, "exact": ["site"]},
    {"method": "logistic", "bootstrap": 20, "subgroups": ["site"]},
    {"method": "bagged_cart", "covariates": ["x1"], "cluster": "cluster"},
    {"outcome": "event", "cluster": "cluster"},
]


def loaded_by_jobs():
    frame = mixed()
    frame = frame.with_columns(given=frame["y"].rank() / 1000 + 0.3, event=frame["y"] > 0)
    warm_up()
    modules = set(sys.modules)
    # Loading from the cache takes this lock too.
    with event.install_recorder("numba:compiler_lock") as compilations:
        slow = []
        for options in OPTIONS:
            analyse(frame, Spec(**QUESTION | options), SERIAL)
            slow += [options] * bool(compilations.buffer)
            compilations.buffer.clear()
    return sorted(set(sys.modules) - modules), slow


def test_no_job_waits_for_an_import_or_a_compilation():
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        assert fresh.apply(loaded_by_jobs) == ([], [])
