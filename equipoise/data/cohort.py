"""The rows that a study analyses, as a sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from api_schemas.errors import EquipoiseError, listed
from api_schemas.result import Reason
from equipoise.data.arms import Arms
from equipoise.data.checks import CohortOptions, usable_rows
from equipoise.data.columns import Column
from equipoise.data.features import Features, expand, independent, with_products
from equipoise.data.order import RowOrder, order_rows
from equipoise.data.probe import Probe, make_probe
from equipoise.data.rare_levels import pool_rare_levels
from equipoise.data.repeated_units import with_repeated_units
from equipoise.data.sample import Sample
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.codes import combine_codes, first_appearance
from equipoise.runtime.threads import Threads


@dataclass(frozen=True)
class Cohort:
    columns: StudyColumns
    dropped: dict[str, Mask]  # by reason, over the columns' rows
    order: RowOrder
    rows: Codes  # the columns' row for each row of the sample
    sample: Sample
    outcome_predictors: Features
    probe: Probe
    pooled: list[str]  # the covariates whose rare levels the models take as one
    notes: list[Reason]

    def ordered_by(self, outcome: Column) -> "Cohort":
        """The same sample, with rows that it cannot tell apart in this outcome's order."""
        return replace(self, rows=self.order.rows(outcome)) if self.order.tied.size else self

    @cached_property
    def units(self) -> Codes:
        """For each row of the sample, its cluster or else itself, by a number that holds in the whole input."""
        cluster = self.columns.cluster
        return cluster.values[self.rows].astype(np.intp) if cluster else self.columns.input_rows[self.rows]


def make_cohort(columns: StudyColumns, options: CohortOptions, threads: Threads) -> Cohort:
    """Drop the rows that cannot be used, put the rest in order, and expand the covariates into matrices."""
    usable, dropped = usable_rows(columns, options)

    def expanded(names: list[str], rows: Codes) -> tuple[Features, list[int]]:
        features = expand([columns.covariates[name] for name in names], rows, threads)
        return features, _model_columns(features, list(columns.covariates), threads)

    names = sorted(options.covariates)
    order = order_rows(columns, names, usable, options.seed)
    covariates, chosen = expanded(names, rows := order.rows())
    if not chosen:
        detail = "Every covariate has one value in all usable rows, so there is nothing to adjust for."
        raise EquipoiseError("no_covariates", detail, "covariates")
    notes = []
    needed = {covariates.terms[column].name for column in chosen}.union(*options.terms)
    if redundant := [name for name in names if name not in needed]:
        message = f"Left out as constant, or as determined by other covariates: {listed(redundant)}."
        notes.append(Reason(code="redundant_covariates", message=message))
        # They also had a say in the order of the rows, and so in any folds.
        names = [name for name in names if name in needed]
        order = order_rows(columns, names, usable, options.seed)
        covariates, chosen = expanded(names, rows := order.rows())

    predictors = for_outcomes = covariates.select(chosen)
    if options.terms:
        extended = with_products(covariates, options.terms)
        products = list(range(len(covariates.terms), len(extended.terms)))
        predictors = extended.select(independent(extended, chosen + products, threads))
    if options.outcome_covariates:
        for_outcomes = Features.select(*expanded(sorted(options.outcome_covariates), rows))
        if not for_outcomes.terms:
            raise EquipoiseError("no_covariates", "Every outcome covariate is constant.", "outcome_covariates")
    arms, pooled = Arms(columns.arm_codes[rows], columns.treatment.labels[::-1]), list[str]()
    if options.pools_rare_levels:
        shared = for_outcomes is predictors
        predictors, pooled = pool_rare_levels(predictors, arms, options.target_arm)
        for_outcomes = predictors if shared else pool_rare_levels(for_outcomes, arms, options.target_arm)[0]
    if pooled:
        message = f"The models take the rare levels of {listed(pooled)} as one, as some occur in one arm only."
        notes.append(Reason(code="rare_levels_pooled", message=message))
    probe = make_probe([columns.covariates[name] for name in names], rows)
    if not columns.cluster:
        columns = with_repeated_units(columns, rows, probe, predictors)
    sample = _sample(columns, rows, arms, covariates, predictors)
    return Cohort(columns, dropped, order, rows, sample, for_outcomes, probe, pooled, notes)


def _sample(columns: StudyColumns, rows: Codes, arms: Arms, covariates: Features, predictors: Features) -> Sample:
    exact = [column.values[rows].astype(np.intp) for column in columns.exact]
    return Sample(
        arms=arms,
        weight=_mean_one(columns.weight.values[rows]) if columns.weight else np.ones(len(rows)),
        covariates=covariates,
        predictors=predictors,
        cluster=first_appearance(columns.cluster.values[rows].astype(np.intp)) if columns.cluster else None,
        exact=combine_codes(exact) if exact else np.zeros(len(rows), np.intp),
        provided_scores=columns.score.values[rows] if columns.score else None,
    )


def _model_columns(features: Features, in_data: list[str], threads: Threads) -> list[int]:
    """Of collinear columns the data's last goes, as a derived one usually stands after its sources."""
    position = {name: index for index, name in enumerate(in_data)}
    candidates = [column for column, term in enumerate(features.terms) if not term.reference]
    candidates.sort(key=lambda column: position[features.terms[column].name])
    return sorted(independent(features, candidates, threads))


def _mean_one(weights: Floats) -> Floats:
    """In two steps, so that equal weights become exactly 1."""
    relative = weights / weights.max()
    return np.asarray(relative / relative.mean())
