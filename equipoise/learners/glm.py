"""Logistic and probit regression, by unpenalised maximum likelihood (Godfrey 2021, chapter 2)."""

import numpy as np
from scipy.special import ndtr

from api_schemas.errors import EquipoiseError
from api_schemas.model_summary import Coefficient, ModelSummary
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.arrays import expit
from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.regression import Minimum, logistic_loss, minimise, predict_exactly, probit_loss, solve
from equipoise.run import Run
from equipoise.scores import Likelihood, Scores

# A subsample's solution starts Newton's method a few steps from the end.
START_ROWS = 10_000
SEPARATION = Reason(
    code="separation",
    message="Some rows' treatment follows from their covariates with certainty, so their scores are 0 or 1. "
    "Merge rare levels, trim, or look for a covariate that is a result of the treatment.",
)


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    x, z, weight = sample.predictors.values, sample.response, sample.weight
    if x.shape[1] >= len(sample) - 1:
        detail = (
            f"{len(sample):,} rows cannot determine {x.shape[1] + 1:,} coefficients. Use fewer covariates, "
            f"or method 'auto'."
        )
        raise EquipoiseError("more_terms_than_rows", detail, "method")
    loss = logistic_loss if spec.method == "logistic" else probit_loss
    start = None
    if (stride := len(sample) // START_ROWS) > 2:
        ridge = np.full(x.shape[1] + 1, 0.1)
        start = minimise(loss, x[::stride], z[::stride], weight[::stride], penalty=ridge, tolerance=1e-4).coefficients
    best = minimise(loss, x, z, weight, start=start, run=run)
    predictor = predict_exactly(x, best.coefficients)
    scores = expit(predictor) if spec.method == "logistic" else ndtr(predictor)

    def likelihood() -> Likelihood:
        density = (
            scores * (1 - scores) if spec.method == "logistic" else np.exp(-(predictor**2) / 2) / np.sqrt(2 * np.pi)
        )
        return Likelihood(x, density, -weight * loss(predictor, z)[1], best.hessian)

    summary = ModelSummary(method=spec.method, coefficients=_coefficients(sample.predictors, best))
    return Scores(scores, summary, likelihood, [] if best.finite else [SEPARATION])


def _coefficients(predictors: Features, best: Minimum) -> list[Coefficient]:
    """Back in the columns' own units."""
    centres, scales = np.array([[term.centre, term.scale] for term in predictors.terms]).T
    intercept = np.append(1, -centres / scales)
    covariance = solve(best.hessian, np.eye(len(intercept)))
    estimates = np.append(intercept @ best.coefficients, best.coefficients[1:] / scales)
    errors = np.sqrt(np.abs(np.append(intercept @ covariance @ intercept, np.diag(covariance)[1:]))) / np.append(
        1, scales
    )
    labels = ["(intercept)", *(term.label for term in predictors.terms)]
    return [Coefficient(term=label, estimate=b, se=se) for label, b, se in zip(labels, estimates, errors, strict=True)]
