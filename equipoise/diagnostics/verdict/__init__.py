"""Whether to trust an effect, in plain words. docs/diagnostics.md lists the rules."""

from collections.abc import Iterable

from api_schemas.result import Reason, Verdict
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict import balance, columns, losses, overlap, precision, sample_size
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence

# Causes come before what follows from them.
DESIGN_CHECKS = (
    columns.ids_as_covariates,
    columns.codes_in_covariates,
    columns.repeated_units,
    overlap.thin_overlap,
    balance.imbalance,
    balance.unlike_distributions,
    sample_size.too_few_effective_rows,
    sample_size.poor_strata,
    overlap.levels_in_one_arm,
    overlap.separation,
    losses.rows_left_out,
)
EFFECT_CHECKS = (
    columns.codes_in_outcome,
    columns.restated_outcome,
    balance.capped_imbalance,
    balance.leftover_bias,
    losses.outcomes_missing,
    precision.influential_rows,
    precision.few_clusters,
    precision.no_variance,
)


def design_findings(evidence: DesignEvidence) -> list[Finding]:
    """These hold for every outcome."""
    return [finding for check in DESIGN_CHECKS for finding in check(evidence)]


def effect_findings(of_design: DesignEvidence, evidence: EffectEvidence) -> list[Finding]:
    """These hold for one."""
    of_family = evidence.outcome.family.check(evidence.outcome, evidence.effect, of_design.design)
    return [
        *(finding for check in EFFECT_CHECKS for finding in check(of_design, evidence)),
        *of_family,
        *evidence.outcome.findings,
    ]


def judge(findings: Iterable[Finding]) -> Verdict:
    """The level is that of the worst finding, and those come first."""
    ordered = sorted(findings, key=lambda finding: finding.level != "unreliable")
    reasons = [Reason(code=finding.code, message=finding.message) for finding in ordered]
    return Verdict(level=ordered[0].level if ordered else "ok", reasons=reasons)
