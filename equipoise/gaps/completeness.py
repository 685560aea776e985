"""The columns in which rows must be complete, and weights that let those rows stand for all.

Complete rows give the right effect whether or not an unrecorded value guided the treatment, so long as a gap does not
depend on the outcome, given the covariates and the arm. They cost precision, so they are asked for only where a column
predicts the treatment. The outcome has no say.
"""

from dataclasses import replace

import numpy as np

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Numbers
from equipoise.data.study_columns import StudyColumns
from equipoise.gaps.fill_bias import MANY_GAPS, FilledCovariates
from equipoise.gaps.observation import fit_observation
from equipoise.numerics.arrays import Mask
from equipoise.runtime.threads import Threads

# The constants here are empirical; run `benchmarks/situations.py` after changing one.
# A column must explain this much of the treatment, times its share of gaps.
LEAST_R2_PER_SHARE = 0.04
# Columns that share this much of their gaps are judged as one.
TOGETHER = 0.8
# Of each arm, at least this share and so many rows stay.
LEAST_KEPT, LEAST_ROWS = 0.3, 30
# No complete row stands for more than 20, and at most this share of the rows may need one that does.
LEAST_CHANCE, MOST_UNREPRESENTED = 0.05, 0.08


def required_columns(filled: FilledCovariates) -> list[str]:
    """Those whose gaps could cost more in squared bias than leaving their rows out costs in variance.

    For a column that predicts the outcome as strongly as the noise does, with a share s of gaps and a chi-squared of
    T for predicting the treatment, a fill leaves a squared bias of s^2 T / (1 - s) variances. A column with many gaps
    is judged by itself. Those with few are required all together, if they have few together too, or not at all.
    """
    arms, kept = filled.sample.arms, np.ones(len(filled.sample), bool)
    harm: dict[tuple[str, ...], float] = {}
    for panel in _panels({name: gaps for name, gaps in filled.gaps.items() if name not in filled.structural}):
        share, evidence = filled.gaps[panel[0]].mean(), filled.evidence_of_confounding(panel)
        if evidence > LEAST_R2_PER_SHARE * share * (1 - share) * len(kept):
            harm[tuple(panel)] = share**2 / (1 - share) * evidence
    suspects = sorted(harm, key=lambda panel: -harm[panel])
    few = [panel for panel in suspects if filled.gaps[panel[0]].mean() <= MANY_GAPS]
    required: list[str] = []
    for panels in filter(None, [*([panel] for panel in suspects if panel not in few), few]):
        names = [name for panel in panels for name in panel]
        left = kept & ~_lacking(filled.gaps, names)
        enough = all(left[arm].sum() >= max(LEAST_ROWS, LEAST_KEPT * len(left[arm])) for arm in arms)
        lost = 1 - left.sum() / kept.sum()
        is_worth_it = enough and lost / (1 - lost) <= sum(harm[panel] for panel in panels)
        if is_worth_it and (panels is not few or lost <= MANY_GAPS):
            required, kept = required + names, left
    return required


def _panels(gaps: dict[str, Mask]) -> list[list[str]]:
    """Columns that go missing together, as a laboratory's panel does. None of them alone may show what all do."""
    names, masks = list(gaps), np.array(list(gaps.values()), np.float32, ndmin=2)
    shared = masks @ masks.T
    together = shared >= TOGETHER * np.maximum.outer(np.diag(shared), np.diag(shared))
    panels: dict[int, list[str]] = {}
    for name, row in zip(names, together, strict=False):
        panels.setdefault(int(row.argmax()), []).append(name)
    return list(panels.values())


def complete_in(names: list[str], cohort: Cohort, filled: FilledCovariates, threads: Threads) -> StudyColumns | None:
    """The cohort's columns, with the rows that lack any of these marked, and the rest weighted to stand for them.

    Where neither the arm nor the other covariates say who is complete, there is nothing to weight for. None if they
    all but settle it, as then no complete row is like the others.
    """
    columns, filler, lacking = cohort.columns, filled.filler, _lacking(filled.filler.gaps, names)
    # A column whose gaps go with theirs would only restate them.
    alike = {name for name, gaps in filler.gaps.items() if lacking[gaps].mean() > (1 + lacking.mean()) / 2}
    others = [column for column, term in enumerate(filler.predictors.terms) if term.name not in alike]
    model = fit_observation(~lacking, replace(cohort.sample, predictors=filler.predictors.select(others)), threads)
    if np.mean(model.chance < LEAST_CHANCE) > MOST_UNREPRESENTED:
        return None
    marked, weights = np.zeros(len(columns), bool), np.ones(len(columns))
    marked[cohort.rows] = lacking
    if not model.is_informative:
        return replace(columns, lacks_confounder=marked)
    weights[cohort.rows] = 1 / np.maximum(model.chance.round(9), LEAST_CHANCE)
    weights *= columns.weight.values if columns.weight else 1
    return replace(columns, lacks_confounder=marked, weight=Numbers("weight", weights))


def _lacking(gaps: dict[str, Mask], names: list[str]) -> Mask:
    return np.asarray(np.any([gaps[name] for name in names], axis=0))
