"""The bootstrap of a whole analysis: imputation, tuning, scores, adjustment and outcome model.

A draw depends on the seed and its number alone, so workers can share the draws and give the same result.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.core import solve_core
from equipoise.data.columns import Numbers
from equipoise.data.study import Study
from equipoise.effects.variance import Uncertainty
from equipoise.run import Run

MAX_FAILED_SHARE = 0.1


@dataclass(frozen=True)
class Draws:
    means: list[list[float]] = field(default_factory=list)  # of the arms, for each draw that could be analysed
    failures: list[str] = field(default_factory=list)  # why each of the others could not

    def __add__(self, later: "Draws") -> "Draws":
        return Draws(self.means + later.means, self.failures + later.failures)

    def are_hopeless(self, asked_for: int) -> bool:
        return len(self.failures) > MAX_FAILED_SHARE * asked_for


def resample(study: Study, spec: Spec, numbers: range, run: Run) -> Draws:
    """The draws with these numbers: of clusters if there are any, else of rows."""
    assert spec.bootstrap
    units = np.arange(len(study.sample)) if study.sample.cluster is None else study.sample.cluster
    draws = Draws()
    for done, number in enumerate(numbers):
        if draws.are_hopeless(spec.bootstrap):
            break
        run.progress("bootstrap", done / len(numbers))
        picks = np.random.default_rng([spec.seed, number]).integers(units.max() + 1, size=units.max() + 1)
        rows = np.repeat(np.arange(len(units)), np.bincount(picks, minlength=len(picks))[units])
        # Copies of a row form a cluster, so that no model is tested on a row that it has seen.
        table = replace(study.table.take(study.rows[rows]), cluster=Numbers("copy of", units[rows].astype(float)))
        try:
            means = solve_core(table, spec, run.quietly()).means
        except EquipoiseError as error:
            draws.failures.append(str(error))
        else:
            assert means
            draws.means.append(means.values.tolist())
    return draws


def bootstrap_uncertainty(draws: Draws, asked_for: int, analytic: Uncertainty) -> tuple[Uncertainty, list[Reason]]:
    if draws.are_hopeless(asked_for):
        detail = f"Over a tenth of the bootstrap's draws could not be analysed. The first: {draws.failures[0]}"
        raise EquipoiseError("bootstrap_failed", detail, "bootstrap")
    warnings = [
        Reason(
            code="bootstrap_draws_failed",
            message=(
                f"{len(draws.failures)} draws could not be analysed, so the interval may be too narrow. "
                f"The first: {failure}"
            ),
        )
        for failure in draws.failures[:1]
    ]
    return replace(analytic, covariance=np.cov(np.array(draws.means).T), method="bootstrap"), warnings
