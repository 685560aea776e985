"""Any scikit-learn classifier, cross-fitted (Chernozhukov and others 2018)."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from api_schemas.errors import EquipoiseError
from api_schemas.model_summary import ModelSummary
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.scoring import platt_scaling
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

FOLDS = 5


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Each row is scored by a clone that learnt from the other folds' standardised predictors.

    One with no `predict_proba` is calibrated by Platt's method.
    """
    model, x = clone(options.classifier), sample.predictors.values
    parameters = model.get_params()
    model.set_params(
        **{name: options.seed for name, value in parameters.items() if name.endswith("random_state") and value is None}
    )
    gives_chances = hasattr(model, "predict_proba")
    if not gives_chances and not hasattr(model, "decision_function"):
        detail = f"{type(model).__name__} has neither predict_proba nor decision_function, so it gives no score."
        raise EquipoiseError("invalid_spec", detail, "method")
    weights = {_weight_keyword(model): sample.weight} if sample.is_weighted else {}
    folds, values = sample.folds(FOLDS, np.random.default_rng([options.seed, 6])), np.empty(len(sample))
    for fold in np.unique(folds):
        stages.report("cross-fitting", fold / FOLDS)
        train, test = folds != fold, folds == fold
        fitted = clone(model).fit(
            x[train], sample.treated[train].astype(int), **{key: w[train] for key, w in weights.items()}
        )
        values[test] = fitted.predict_proba(x[test])[:, 1] if gives_chances else fitted.decision_function(x[test])
    if not np.isfinite(values).all():
        raise EquipoiseError("invalid_spec", f"{type(model).__name__} gave scores that are not numbers.", "method")
    summary = ModelSummary(method=options.method, hyperparameters={"classifier": repr(model), "folds": FOLDS})
    return Scores(values.clip(0, 1) if gives_chances else platt_scaling(values, sample)(values), summary)


def _weight_keyword(model: Any) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    if not has_fit_parameter(model, "sample_weight"):
        detail = f"{type(model).__name__} takes no sample_weight, so it cannot be used with survey weights."
        raise EquipoiseError("invalid_spec", detail, "sample_weight")
    return "sample_weight"
