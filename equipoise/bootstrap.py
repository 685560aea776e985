"""The bootstrap of a whole analysis: imputation, tuning, scores, adjustment and outcome model."""

from dataclasses import replace

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.arrays import Floats
from equipoise.core import solve_core
from equipoise.data.columns import Numbers
from equipoise.data.study import Study
from equipoise.effects.variance import Uncertainty
from equipoise.run import Run

MAX_FAILED_SHARE = 0.1


def bootstrap(study: Study, spec: Spec, analytic: Uncertainty, run: Run) -> tuple[Uncertainty, list[Reason]]:
    """Resamples clusters if there are any, else rows."""
    assert spec.bootstrap
    units = np.arange(len(study.sample)) if study.sample.cluster is None else study.sample.cluster
    draws: list[Floats] = []
    failures: list[EquipoiseError] = []
    for number in range(spec.bootstrap):
        run.progress("bootstrap", number / spec.bootstrap)
        picks = np.random.default_rng([spec.seed, number]).integers(units.max() + 1, size=units.max() + 1)
        rows = np.repeat(np.arange(len(units)), np.bincount(picks, minlength=len(picks))[units])
        # Copies of a row form a cluster, so that no model is tested on a row that it has seen.
        table = replace(study.table.take(study.rows[rows]), cluster=Numbers("copy of", units[rows].astype(float)))
        try:
            means = solve_core(table, spec, run.quietly()).means
        except EquipoiseError as error:
            failures.append(error)
            if len(failures) > MAX_FAILED_SHARE * spec.bootstrap:
                detail = f"Over a tenth of the bootstrap's draws could not be analysed. The first: {failures[0]}"
                raise EquipoiseError("bootstrap_failed", detail, "bootstrap") from None
        else:
            assert means
            draws.append(means.values)
    warnings = [
        Reason(
            code="bootstrap_draws_failed",
            message=(
                f"{len(failures)} draws could not be analysed, so the interval may be too narrow. The first: {error}"
            ),
        )
        for error in failures[:1]
    ]
    return replace(analytic, covariance=np.cov(np.array(draws).T), method="bootstrap"), warnings
