"""Whether to trust a result, in plain words. docs/diagnostics.md lists the rules."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from api_schemas.balance import Overlap
from api_schemas.errors import listed, quoted
from api_schemas.result import DesignSummary, Effect, Reason, SampleSummary, Verdict, VerdictLevel
from api_schemas.spec import Spec
from equipoise.adjustments.design import Design
from equipoise.data.study import Study
from equipoise.diagnostics.differences import Differences
from equipoise.diagnostics.linear_view import LinearView
from equipoise.diagnostics.overlap import MOST

Finding = tuple[VerdictLevel, str, str]

NOTABLE_SMD, LARGE_SMD = 0.1, 0.25
# Past this, not even an outcome model can be trusted to bridge the arms.
UNBRIDGEABLE_SMD = 1.0
NOTABLE_SHARE = 0.1
# The chance that a balanced design is called imbalanced, over all its terms.
FALSE_ALARM = 0.02


@dataclass(frozen=True)
class Evidence:
    spec: Spec
    study: Study
    design: Design
    layout: DesignSummary
    differences: Differences
    overlap: Overlap
    accounts: SampleSummary
    effect: Effect | None
    view: LinearView | None
    warnings: list[Reason]


def judge(evidence: Evidence) -> Verdict:
    checks = (_overlap, _balance, _leftover_bias, _effective_size, _strata, _levels, _losses, _precision)
    findings = [finding for check in checks for finding in check(evidence)]
    findings += [("caution", warning.code, warning.message) for warning in evidence.warnings]
    findings.sort(key=lambda finding: finding[0] != "unreliable")
    reasons = [Reason(code=code, message=message) for _, code, message in findings]
    return Verdict(level=findings[0][0] if findings else "ok", reasons=reasons)


def _overlap(evidence: Evidence) -> Iterator[Finding]:
    share = evidence.overlap.extrapolated_share
    if share > NOTABLE_SHARE:
        message = (
            f"{share:.0%} of the target population has nobody comparable in the other arm, so that part of the "
            "effect rests on extrapolation. Try trim 'crump' or another estimand."
        )
        yield ("unreliable", "no_overlap", message) if share > MOST else ("caution", "thin_overlap", message)


def _balance(evidence: Evidence) -> Iterator[Finding]:
    """A difference counts if it is both large enough to matter and larger than chance would make it."""
    differences, spec = evidence.differences, evidence.spec
    terms = evidence.study.sample.covariates.terms
    second_order = np.concatenate([differences.kinds["squares"], differences.kinds["interactions"]], axis=1)
    for code, entries in (("imbalance", differences.kinds["main"]), ("second_order_imbalance", tuple(second_order))):
        size, noise = np.abs(differences.after[entries]), differences.noise[entries]
        critical = -ndtri(FALSE_ALARM / 2 / max(len(size), 1))
        flagged = (size > NOTABLE_SMD) & (size > critical * noise)
        if code == "imbalance":
            # Adjustment should remove even chance differences in what the score was fitted on.
            flagged |= (size > LARGE_SMD) & (size > min(critical, 2 + len(size) / 50) * noise)
        if not flagged.any():
            continue
        worst = np.argmax(size * flagged)
        name = " times ".join(quoted(terms[index[worst] - 1].label) for index in entries if index[worst])
        what = "covariate columns" if code == "imbalance" else "squares and products of covariates"
        modelled = spec.outcome_model == "auto" or (spec.outcome_model == "linear" and code == "imbalance")
        advice = (
            "The outcome model has to make up for that: compare with adjustment 'entropy_balancing', or trim."
            if modelled
            else "Try method 'auto', more strata, or extra `terms`."
        )
        message = (
            f"{flagged.sum():,} of {len(size):,} {what} still differ between the arms; the worst, {name}, by "
            f"{size[worst]:.2f} standard deviations. {advice}"
        )
        tolerated = LARGE_SMD if not modelled else UNBRIDGEABLE_SMD if code == "imbalance" else np.inf
        yield "unreliable" if size[worst] > tolerated else "caution", code, message


def _leftover_bias(evidence: Evidence) -> Iterator[Finding]:
    """In a large sample, differences too small to flag can still be worth several standard errors."""
    effect, view, sample, weights = (evidence.effect, evidence.view, evidence.study.sample, evidence.design.weights)
    if not effect or not view or evidence.spec.outcome_model != "none":
        return
    prognosis = sample.predictors.values @ view.slopes
    bias = sample.difference(prognosis, weights)
    chance = prognosis.std() * np.sqrt(1 / evidence.accounts.treated.ess + 1 / evidence.accounts.control.ess)
    if abs(bias) > max(effect.se, 2 * chance, 1e-9 * prognosis.std()):
        message = (
            f"The imbalance that remains is worth about {bias:+.3g} in the outcome, more than the standard error "
            f"of {effect.se:.3g}, which does not allow for it. Try more strata, or an outcome_model."
        )
        yield "caution", "leftover_bias", message


def _effective_size(evidence: Evidence) -> Iterator[Finding]:
    arm = min(evidence.accounts.treated, evidence.accounts.control, key=lambda arm: arm.ess)
    heaviest = evidence.overlap.largest_weights[0]
    its_arm = evidence.accounts.treated if heaviest.treated else evidence.accounts.control
    if arm.ess < 10:
        message = (
            f"The {arm.n:,} rows of arm {quoted(arm.label)} count for only {arm.ess:.1f} once weighted, too few "
            "for the interval to be trusted. More data, fewer strata or trimming would help."
        )
        yield "unreliable" if arm.ess < 5 else "caution", "small_effective_sample", message
    elif heaviest.share > max(NOTABLE_SHARE, 5 / its_arm.n):
        message = (
            f"Row {heaviest.row:,} carries {heaviest.share:.0%} of its arm's weight. "
            "Try trim 'crump', or weighting with estimand 'ato'."
        )
        yield "caution", "extreme_weights", message


def _strata(evidence: Evidence) -> Iterator[Finding]:
    """Few strata are harmless where the covariates were balanced to begin with, or take few values."""
    layout, differences = evidence.layout, evidence.differences
    if layout.strata_used and layout.strata_requested and layout.strata_used < min(3, layout.strata_requested):
        main = differences.kinds["main"]
        if evidence.spec.outcome_model == "none" and (np.abs(differences.after[main]) > LARGE_SMD).any():
            message = (
                f"Only {layout.strata_used} of {layout.strata_requested} strata could be formed with two rows of "
                "each arm, which adjusts for little. Try adjustment 'weighting', or an outcome_model."
            )
            yield "caution", "few_strata", message
    smaller_arm = min(evidence.accounts.treated.n, evidence.accounts.control.n)
    if evidence.study.sample.is_weighted and 8 * (layout.strata_used or 0) > smaller_arm:
        message = (
            "The strata hold too few rows of one arm for survey weights to act within them. "
            "Try fewer strata, or adjustment 'weighting'."
        )
        yield "caution", "small_weighted_strata", message


def _levels(evidence: Evidence) -> Iterator[Finding]:
    sample, target = evidence.study.sample, evidence.design.target
    lonely = []
    for column, term in enumerate(sample.covariates.terms):
        absent = evidence.differences.variances_before[:, column] < 1e-12
        if term.binary and absent.any():
            values = sample.covariates.values[:, column]
            lacking = sample.arms[int(np.argmax(absent))]
            if target @ (values != values[lacking.start]) > 0:
                lonely.append(term.label)
    if lonely:
        message = (
            f"A value of {listed(lonely, 5)} occurs in one arm only, so its rows have no counterpart. "
            "Merge rare levels, or name the column in `exact` to leave those rows out."
        )
        yield "caution", "level_in_one_arm", message


def _losses(evidence: Evidence) -> Iterator[Finding]:
    accounts = evidence.accounts
    lost = sum(rows.sum() for reason, rows in evidence.study.dropped.items() if reason.startswith("missing"))
    if lost > NOTABLE_SHARE * accounts.rows_received:
        message = (
            f"{lost:,} of {accounts.rows_received:,} rows were dropped for missing values. If the gaps depend on "
            "the outcome, the estimate is biased: find out why they are there."
        )
        yield "caution", "many_rows_dropped", message
    elif accounts.population_change and accounts.population_change.share_left_out > NOTABLE_SHARE:
        yield "caution", "population_changed", accounts.population_change.message


def _precision(evidence: Evidence) -> Iterator[Finding]:
    sample, outcome, effect = evidence.study.sample, evidence.study.outcome, evidence.effect
    if not outcome or not effect:
        return
    used = evidence.design.weights > 0
    if sample.cluster is not None:
        fewest = min(len(np.unique(sample.cluster[arm][used[arm]])) for arm in sample.arms)
        if fewest < 15:
            message = (
                f"One arm spans only {fewest} clusters, so the interval may be too narrow. More clusters would help."
            )
            yield "unreliable" if fewest < 5 else "caution", "few_clusters", message
    if outcome.event is not None:
        fewest = int(min((outcome.values[arm][used[arm]] == value).sum() for arm in sample.arms for value in (0, 1)))
        if fewest < 5:
            message = (
                f"One arm has only {fewest} rows with, or without, the event, so the interval is rough. "
                f"More data would help."
            )
            yield "caution", "few_events", message
    if effect.z is None:
        message = "The outcome is fully explained, so there is no test. Check whether a covariate is derived from it."
        yield "unreliable", "no_variance", message
    if outcome.event is not None and not all(
        -1e-9 <= risk <= 1 + 1e-9 for risk in (effect.mean_treated, effect.mean_control)
    ):
        yield (
            "unreliable",
            "risk_out_of_range",
            "An estimated risk lies outside 0 to 1. Try outcome_model 'none', or trim.",
        )
