"""Differences between the arms that adjustment has left."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from api_schemas.errors import quoted
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence

NOTABLE_SMD, LARGE_SMD = 0.1, 0.25
# Past this, not even an outcome model can be trusted to bridge the arms.
UNBRIDGEABLE_SMD = 1.0
# The chance that a balanced design is called imbalanced, over all its terms of one degree.
FALSE_ALARM = 0.02


def imbalance(evidence: DesignEvidence) -> Iterator[Finding]:
    """A difference counts if it is both large enough to matter and larger than chance would make it."""
    differences, terms = evidence.differences, evidence.design.sample.covariates.terms
    second_order = tuple(np.concatenate([differences.kinds["squares"], differences.kinds["interactions"]], axis=1))
    for degree, code, what, entries, bridgeable in (
        (1, "imbalance", "covariate columns", differences.kinds["main"], UNBRIDGEABLE_SMD),
        (2, "second_order_imbalance", "squares and products of covariates", second_order, np.inf),
    ):
        size, noise = np.abs(differences.after[entries]), differences.noise[entries]
        critical = -ndtri(FALSE_ALARM / 2 / max(len(size), 1))
        flagged = (size > NOTABLE_SMD) & (size > critical * noise)
        if degree == 1:
            # Adjustment should remove even chance differences in what the score was fitted on.
            flagged |= (size > LARGE_SMD) & (size > min(critical, 2 + len(size) / 50) * noise)
        if not flagged.any():
            continue
        worst = np.argmax(size * flagged)
        name = " times ".join(quoted(terms[index[worst] - 1].label) for index in entries if index[worst])
        modelled = evidence.outcome_model.degree >= degree
        advice = (
            "The outcome model has to make up for that: compare with adjustment 'entropy_balancing', or trim."
            if modelled
            else "Try method 'auto', more strata, or extra `terms`."
        )
        message = (
            f"{flagged.sum():,} of {len(size):,} {what} still differ between the arms; the worst, {name}, by "
            f"{size[worst]:.2f} standard deviations. {advice}"
        )
        yield Finding(
            "unreliable" if size[worst] > (bridgeable if modelled else LARGE_SMD) else "caution", code, message
        )


def leftover_bias(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """In a large sample, differences too small to flag can still be worth several standard errors."""
    if not evidence.regression or of_design.outcome_model.degree:
        return
    sample, sizes, se = of_design.design.sample, of_design.sample_summary, evidence.effect.se
    prognosis = sample.predictors.values @ evidence.regression.slopes
    bias = max(sample.differences(prognosis, of_design.design.weights), key=abs)
    chance = prognosis.std() * np.sqrt(1 / sizes.treated.ess + 1 / sizes.control.ess)
    if abs(bias) > max(se, 2 * chance, 1e-9 * prognosis.std()):
        message = (
            f"The imbalance that remains is worth about {bias:+.3g} in the outcome, more than the standard error "
            f"of {se:.3g}, which does not allow for it. Try more strata, or an outcome_model."
        )
        yield Finding("caution", "leftover_bias", message)
