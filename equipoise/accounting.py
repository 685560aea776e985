"""What became of each row."""

import numpy as np
import polars as pl

from api_schemas.result import Arm, Dropped, Imputed, PopulationChange, SampleSummary, Shift
from equipoise.adjustments.design import Design, Neighbours
from equipoise.arrays import Mask, effective_size
from equipoise.data.study import Study
from equipoise.scores import Scores

# Ties can make the pairs grow as the square of the rows. Past both limits there is no table of them.
MAX_PAIRS, MAX_PAIRS_PER_ROW = 5_000_000, 25


def exclusions(study: Study, design: Design) -> dict[str, Mask]:
    """Over the input's rows, by reason."""
    reasons = dict(study.dropped)
    for reason, rows in design.left_out.items():
        if rows.any():
            reasons[reason] = np.zeros(len(study.table), bool)
            reasons[reason][study.rows[rows]] = True
    return reasons


def account(study: Study, design: Design, estimand: str) -> SampleSummary:
    sample, arm_codes = study.sample, study.table.treatment.values
    dropped = [
        Dropped(
            reason=reason, rows=rows.sum(), treated=(arm_codes[rows] == 1).sum(), control=(arm_codes[rows] == 0).sum()
        )
        for reason, rows in exclusions(study, design).items()
    ]
    used = np.ones(len(sample), bool)
    for rows in design.left_out.values():
        used &= ~rows
    treated, control = (
        Arm(label=label, n=used[arm].sum(), ess=effective_size(design.weights[arm]))
        for label, arm in zip(study.table.treatment.labels[::-1], sample.arms, strict=True)
    )
    gaps = {name: column.missing for name, column in study.table.covariates.items()}
    counts = {name: int(missing[study.rows].sum()) for name, missing in gaps.items() if missing.any()}
    return SampleSummary(
        rows_received=len(study.table),
        rows_analysed=treated.n + control.n,
        treated=treated,
        control=control,
        dropped=dropped,
        imputed=[Imputed(name=name, rows=rows) for name, rows in counts.items() if rows],
        clusters=None if sample.cluster is None else len(np.unique(sample.cluster[used])),
        population_change=_population_change(study, design, estimand),
    )


def _population_change(study: Study, design: Design, estimand: str) -> PopulationChange | None:
    sample, table = study.sample, study.table
    named = sample.target(estimand)
    kept = named * (design.target > 0)
    in_target = {"att": table.treatment.values == 1, "atc": table.treatment.values == 0}.get(estimand, True)
    incomplete = sum(int((rows & in_target).sum()) for reason, rows in study.dropped.items() if reason != "zero_weight")
    complete = np.count_nonzero(named)
    share = 1 - kept.sum() / named.sum() * complete / (complete + incomplete)
    if share < 1e-12:
        return None
    causes = [f"missing values: {incomplete:,}"] * bool(incomplete)
    causes += [
        f"{why.replace('_', ' ')}: {lost:,}"
        for why, rows in design.left_out.items()
        if (lost := np.count_nonzero(named * rows))
    ]
    before, after = (weights / weights.sum() @ sample.covariates.values for weights in (named, kept))
    terms = sample.covariates.terms
    shifts = [
        Shift(
            name=terms[column].name,
            level=terms[column].level,
            mean_before=terms[column].original(before[column]),
            mean_after=terms[column].original(after[column]),
            smd=after[column] - before[column],
        )
        for column in np.argsort(-np.abs(after - before))[:5]
        if after[column] != before[column]
    ]
    message = (
        f"The effect describes a narrower population: {share:.1%} of the target was left out ({', '.join(causes)})."
    )
    if shifts:
        label = terms[int(np.argmax(np.abs(after - before)))].label
        message += f" The mean of '{label}' moved most, from {shifts[0].mean_before:.4g} to {shifts[0].mean_after:.4g}."
    return PopulationChange(message=message, share_left_out=share, shifts=shifts)


def row_table(study: Study, scores: Scores, design: Design) -> pl.DataFrame:
    """A line for each input row, in input order."""
    count, treatment = len(study.table), study.table.treatment
    score, weight, group = np.full(count, np.nan), np.zeros(count), np.zeros(count, np.int32)
    score[study.rows], weight[study.rows] = scores.values, design.weights
    if design.sets is not None:
        group[study.rows] = design.sets + 1
    reasons = exclusions(study, design)
    why = pl.Series(dtype=pl.Enum(list(reasons))).clear(count)
    for reason, rows in reasons.items():
        why = why.scatter(np.flatnonzero(rows), reason)
    return pl.DataFrame(
        {
            "row": np.arange(1, count + 1, dtype=np.int32),
            "treated": _with_gaps(treatment.values.astype(np.int8), treatment.missing),
            "score": _with_gaps(score, np.isnan(score)),
            "set": _with_gaps(group, group == 0),
            "weight": weight,
            "excluded": why,
        }
    )


def _with_gaps(values: np.ndarray, gaps: Mask) -> pl.Series:
    return pl.Series(values).scatter(np.flatnonzero(gaps), None) if gaps.any() else pl.Series(values)


def pair_table(study: Study, scores: Scores, matches: Neighbours) -> pl.DataFrame | None:
    """A line for each row and each of its matches, which share its weight equally."""
    sizes = matches.stop - matches.start
    if sizes.sum() > max(MAX_PAIRS, MAX_PAIRS_PER_ROW * len(sizes)):
        return None
    rows = np.repeat(matches.rows, sizes)
    partners = matches.pool[np.arange(len(rows)) + np.repeat(matches.start - (np.cumsum(sizes) - sizes), sizes)]
    pairs = {
        "row": study.rows[rows] + 1,
        "match": study.rows[partners] + 1,
        "share": np.repeat(1 / sizes, sizes),
        "distance": np.abs(scores.values[rows] - scores.values[partners]),
    }
    return pl.DataFrame(pairs).sort("row", "match")
