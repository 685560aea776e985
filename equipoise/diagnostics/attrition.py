"""What became of the rows, and how that changed the population."""

import numpy as np

from api_schemas.result import Arm, Dropped, Imputed, PopulationChange, SampleSummary, Shift
from equipoise.data.cohort import Cohort
from equipoise.data.dropping import STOOD_FOR
from equipoise.design.design import Design
from equipoise.numerics.arrays import Mask
from equipoise.numerics.weighted import effective_size

MAX_SHIFTS = 5


def gone_for_gaps(reason: str) -> bool:
    """Whether rows left out for that reason lacked a value, and no others stand for them."""
    return reason.startswith("missing") and reason != STOOD_FOR


def exclusions(cohort: Cohort, design: Design) -> dict[str, Mask]:
    """By reason, over the columns' rows."""
    reasons = dict(cohort.dropped)
    for reason, rows in design.left_out.items():
        if rows.any():
            reasons[reason] = np.zeros(len(cohort.columns), bool)
            reasons[reason][cohort.rows[rows]] = True
    return reasons


def describe_sample(cohort: Cohort, design: Design, by_regression: list[str]) -> SampleSummary:
    """Counts by arm, of rows analysed and left out. `by_regression` are the covariates whose gaps were so filled."""
    sample, columns = cohort.sample, cohort.columns
    dropped = []
    for reason, rows in exclusions(cohort, design).items():
        *treated_rows, control_rows, _ = np.bincount(columns.arm_codes[rows], minlength=len(sample.arms) + 1)
        dropped.append(Dropped(reason=reason, rows=rows.sum(), treated=sum(treated_rows), control=control_rows))
    used = np.ones(len(sample), bool)
    for rows in design.left_out.values():
        used &= ~rows
    arms = [
        Arm(label=label, n=used[arm].sum(), ess=effective_size(design.weights[arm]))
        for label, arm in zip(sample.arms.labels, sample.arms, strict=True)
    ]
    imputed = [
        Imputed(
            name=name,
            rows=rows,
            fill="multiple" if column.imputed is not None else "regression" if name in by_regression else "median",
        )
        for name, column in columns.covariates.items()
        if column.gaps.any() and (rows := column.gaps[cohort.rows].sum())
    ]
    return SampleSummary(
        rows_received=len(columns),
        rows_analysed=used.sum(),
        treated=arms[0],
        control=arms[-1],
        dropped=dropped,
        imputed=imputed,
        clusters=None if sample.cluster is None else len(np.unique(sample.cluster[used])),
        population_change=_population_change(cohort, design),
    )


def _population_change(cohort: Cohort, design: Design) -> PopulationChange | None:
    sample, population = cohort.sample, design.population
    named = population.weights(sample)
    kept = named * (design.target > 0)
    in_target = population.arm is None or cohort.columns.arm_codes == population.arm
    incomplete = sum(int((rows & in_target).sum()) for reason, rows in cohort.dropped.items() if gone_for_gaps(reason))
    complete = np.count_nonzero(named) + np.sum(cohort.dropped.get(STOOD_FOR, False) & in_target)
    share = 1 - kept.sum() / named.sum() * complete / (complete + incomplete)
    if share < 1e-12:
        return None
    losses = {"missing values": incomplete} | {
        why: np.count_nonzero(named * rows) for why, rows in design.left_out.items()
    }
    causes = ", ".join(f"{why.replace('_', ' ')}: {lost:,}" for why, lost in losses.items() if lost)
    message = f"The effect describes a narrower population: {share:.1%} of the target was left out ({causes})."
    means, terms = (
        np.array([weights / weights.sum() @ sample.covariates.values for weights in (named, kept)]),
        sample.covariates.terms,
    )
    moves = means[1] - means[0]
    moved = [column for column in np.argsort(-np.abs(moves))[:MAX_SHIFTS] if moves[column]]
    shifts = []
    for column in moved:
        term, (before, after) = terms[column], terms[column].unstandardised(means[:, column])
        shifts.append(Shift(name=term.name, level=term.level, mean_before=before, mean_after=after, smd=moves[column]))
        if column == moved[0]:
            message += f" The mean of '{term.label}' moved most, from {before:.4g} to {after:.4g}."
    return PopulationChange(message=message, share_left_out=share, shifts=shifts)
