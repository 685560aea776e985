"""Whether the arms hold comparable rows."""

import numpy as np
from scipy.special import expit

from api_schemas.balance import Overlap, RowWeight
from api_schemas.errors import EquipoiseError, listed
from equipoise.data.cohort import Cohort
from equipoise.data.sample import Sample
from equipoise.design.design import Design
from equipoise.design.estimands import POPULATIONS
from equipoise.design.scores import Scores
from equipoise.design.trimming import common_support, crump_bounds
from equipoise.diagnostics.distributions import ArmShares
from equipoise.diagnostics.suspect_values import id_covariates
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.links import log_odds
from equipoise.numerics.weighted import mean
from equipoise.runtime.compiled import compiled

# Past this share of the target population, an effect is mostly guesswork.
MAX_EXTRAPOLATED_SHARE = 0.5
ODDS_FACTOR = 10
MAX_STRAYS = 5


def incomparable(sample: Sample, scores: Floats) -> Mask:
    """Rows with nobody comparable in the other arm.

    Such a row's score lies beyond all of the other arm but its strays (1% of it, at most five rows), and
    its odds of being in that arm are under a tenth of the sample's. The second test keeps chance in a
    small sample, or a treatment that is rare for everyone, from counting.
    """
    treated, control = (scores[arm] for arm in sample.arms)
    lowest_treated, highest_control = _past_strays(treated), -_past_strays(-control)
    overall = log_odds(np.array([mean(sample.treatment, sample.weight)]))
    low, high = expit(overall + np.log([1 / ODDS_FACTOR, ODDS_FACTOR]))
    return np.concatenate([treated > max(highest_control, high), control < min(lowest_treated, low)])


def _past_strays(scores: Floats) -> float:
    strays = min(len(scores) // 100, MAX_STRAYS)
    return float(np.partition(scores, strays)[strays])


def advice_on_ids(cohort: Cohort) -> str | None:
    """Where a file is sorted by arm, an id among the covariates is all that is wrong with its overlap."""
    ids = id_covariates(cohort)
    return (
        f"The likely cause is {listed(ids, 5)}, which looks like an id: take it out of the covariates." if ids else None
    )


def require_overlap(design: Design, cohort: Cohort) -> None:
    """Raises if most of the target has nobody comparable, and names what would work."""
    sample, scores, population = design.sample, design.scores, design.population
    alone = incomparable(sample, scores.values).astype(np.float64)
    share = mean(alone, design.target)
    if share <= MAX_EXTRAPOLATED_SHARE:
        return
    remedies = [
        f"estimand '{name}'"
        for name in ("att", "atc")
        if mean(alone, POPULATIONS[name].weights(sample)) <= MAX_EXTRAPOLATED_SHARE
    ]
    low, high = crump_bounds(scores.values, sample, population)
    kept = (scores.values >= low) & (scores.values <= high)
    enough = min(kept[arm].sum() for arm in sample.arms) >= 10
    if enough and mean(alone, kept * population.weights(sample)) <= MAX_EXTRAPOLATED_SHARE:
        remedies.append(f"trim 'crump', which keeps {kept.sum():,} of {len(sample):,} rows")
    advice = advice_on_ids(cohort) or (
        f"These would work, for a narrower population: {'; or '.join(remedies)}."
        if remedies
        else "No estimand or trimming helps: look for a covariate that is a copy or a result of the treatment."
    )
    detail = (
        f"{share:.0%} of the population that the {population.estimand.upper()} describes has nobody comparable in the "
        f"other arm, so the data cannot answer this question. {advice}"
    )
    raise EquipoiseError("no_overlap", detail, "estimand")


def describe_overlap(design: Design, rows: Codes, shares: ArmShares) -> Overlap:
    """`rows` has the input's row for each of the sample."""
    sample, scores = design.sample, design.scores
    low, high = common_support(sample, scores.values)
    after = shares.after
    threshold = np.partition(after, -5)[-5]
    heaviest = np.concatenate([np.flatnonzero(after > threshold), np.flatnonzero(after == threshold)[:5]])[:5]
    return Overlap(
        histogram=shares.compare(scores.values)[1],
        common_support=(low, high) if low <= high else None,
        extrapolated_share=mean(incomparable(sample, scores.values).astype(np.float64), design.target),
        scores_clipped=design.structure.clipped_rows(),
        largest_weights=[
            RowWeight(row=rows[row] + 1, treated=sample.treated[row], weight=design.weights[row], share=after[row])
            for row in sorted(heaviest, key=lambda row: -after[row])
        ],
    )


def percent_bias_reduction(design: Design) -> float | None:
    """100 (1 - after / before), of the arms' difference in mean score (Godfrey 2021, equations 1.4 to 1.6)."""
    sample, scores = design.sample, design.scores.values
    before, after = (sample.differences(scores, weights)[0] for weights in (sample.weight, design.weights))
    return float(100 * (1 - after / before)) if abs(before) > 1e-12 else None


def area_under_curve(sample: Sample, scores: Scores) -> float:
    """The chance that a treated row outscores a control, with ties counting half (Hanley and McNeil 1982)."""
    weight = sample.weight[scores.order]
    return _won_share(scores.ascending, weight, scores.order < sample.arms[0].stop)


@compiled
def _won_share(ascending: Floats, weight: Floats, treated: Mask) -> float:
    won = all_treated = below = tied_treated = tied_control = 0.0
    for row, score in enumerate(ascending):
        tied_treated += weight[row] * treated[row]
        tied_control += weight[row] * (1 - treated[row])
        if row + 1 == len(ascending) or ascending[row + 1] != score:
            won += tied_treated * (below + tied_control / 2)
            all_treated, below = all_treated + tied_treated, below + tied_control
            tied_treated = tied_control = 0.0
    return won / (all_treated * below)
