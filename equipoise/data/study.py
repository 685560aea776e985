"""Preparing a table for analysis."""

from dataclasses import dataclass

import numpy as np

from api_schemas.errors import EquipoiseError, listed
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.arrays import Codes, Floats, Mask, combine_codes, first_appearance
from equipoise.data.checks import usable_rows
from equipoise.data.columns import Levels
from equipoise.data.features import Features, expand, independent, with_products
from equipoise.data.order import shuffled
from equipoise.data.sample import Sample
from equipoise.data.table import Table
from equipoise.run import Run


@dataclass(frozen=True)
class Outcome:
    values: Floats
    event: str | None  # the label of 1, where the outcome is binary
    predictors: Features


@dataclass(frozen=True)
class Study:
    table: Table
    rows: Codes  # the table's row for each row of the sample
    dropped: dict[str, Mask]  # over the table's rows
    sample: Sample
    outcome: Outcome | None
    notes: list[Reason]


def prepare(table: Table, spec: Spec, run: Run) -> Study:
    usable, dropped = usable_rows(table, spec, run.limits)
    names = sorted(spec.covariates)
    rows = shuffled(table, names, usable, spec.seed)
    covariates = expand([table.covariates[name] for name in names], rows, run)
    columns = _model_columns(covariates, table, run)
    informative = {covariates.terms[column].name for column in columns}
    if not informative:
        detail = "Every covariate has one value in all usable rows, so there is nothing to adjust for."
        raise EquipoiseError("no_covariates", detail, "covariates")

    notes = list(table.notes)
    multiplied = {name for term in spec.terms for name in term}
    if redundant := [name for name in names if name not in informative | multiplied]:
        message = f"Left out as constant, or as determined by other covariates: {listed(redundant)}."
        notes.append(Reason(code="redundant_covariates", message=message))
        # They also had a say in the order of the rows, and so in any folds.
        names = [name for name in names if name not in redundant]
        rows = shuffled(table, names, usable, spec.seed)
        covariates = expand([table.covariates[name] for name in names], rows, run)
        columns = _model_columns(covariates, table, run)

    main_effects = covariates.select(columns)
    predictors = main_effects
    if spec.terms:
        extended = with_products(covariates, spec.terms)
        products = list(range(len(covariates.terms), len(extended.terms)))
        predictors = extended.select(independent(extended, columns + products, run))
    exact = [column.values[rows].astype(np.intp) for column in table.exact]
    sample = Sample(
        treated=(table.treatment.values == 1)[rows],
        weight=_mean_one(table.weight.values[rows]) if table.weight else np.ones(len(rows)),
        covariates=covariates,
        predictors=predictors,
        cluster=first_appearance(table.cluster.values[rows].astype(np.intp)) if table.cluster else None,
        exact=combine_codes(exact) if exact else np.zeros(len(rows), np.intp),
        provided_scores=table.score.values[rows] if table.score else None,
    )
    return Study(table, rows, dropped, sample, _outcome(table, spec, rows, main_effects, run), notes)


def _outcome(table: Table, spec: Spec, rows: Codes, predictors: Features, run: Run) -> Outcome | None:
    if table.outcome is None:
        return None
    if spec.outcome_covariates:
        features = expand([table.covariates[name] for name in sorted(spec.outcome_covariates)], rows, run)
        predictors = features.select(_model_columns(features, table, run))
        if not predictors.terms:
            raise EquipoiseError("no_covariates", "Every outcome covariate is constant.", "outcome_covariates")
    event = table.outcome.labels[1] if isinstance(table.outcome, Levels) else None
    return Outcome(np.asarray(table.outcome.values[rows], dtype=np.float64), event, predictors)


def _model_columns(features: Features, table: Table, run: Run) -> list[int]:
    """Of collinear columns the data's last goes, as a derived one usually stands after its sources."""
    position = {name: index for index, name in enumerate(table.covariates)}
    candidates = [column for column, term in enumerate(features.terms) if not term.reference]
    candidates.sort(key=lambda column: position[features.terms[column].name])
    return sorted(independent(features, candidates, run))


def _mean_one(weights: Floats) -> Floats:
    """In two steps, so that equal weights become exactly 1."""
    relative = weights / weights.max()
    return np.asarray(relative / relative.mean())
