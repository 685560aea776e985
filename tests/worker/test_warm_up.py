"""After its warm-up, a sandbox's jobs import and compile nothing."""

import multiprocessing
import sys

from numba.core import event

from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.methods import WIRE_METHODS
from api_schemas.spec import Spec
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse
from tests.support.data import QUESTION, mixed
from worker.compute import warm_up

OPTIONS = [
    *({"method": method} for method in WIRE_METHODS if method != "provided"),
    *(
        {"method": "provided", "score_column": "given", "adjustment": adjustment, "estimand": "att"} | more
        for adjustment in ADJUSTMENTS
        for more in ({}, {"sample_weight": "weight", "trim": "crump", "outcome_model": "linear"})
    ),
    {"method": "logistic", "adjustment": "nearest_matching", "caliper": 1, "ratio": 2, "exact": ["site"]},
    {"method": "logistic", "bootstrap": 20, "subgroups": ["site"]},
    {"method": "bagged_cart", "covariates": ["x1"], "cluster": "cluster"},
    {"outcome": None, "outcomes": ["y", "event", "gappy"], "id_column": "id", "subgroups": ["site", "x3"]},
    {"outcome": "event", "cluster": "cluster"},
]


def loaded_by_jobs():
    frame = mixed()
    frame = frame.with_columns(given=frame["y"].rank() / 1000 + 0.3, event=frame["y"] > 0)
    frame = frame.with_columns(gappy=frame["y"].scatter(range(50), None)).with_row_index("id")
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
