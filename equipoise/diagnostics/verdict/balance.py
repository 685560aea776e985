"""Differences between the arms that adjustment has left."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from api_schemas.errors import listed, quoted
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.prognosis import Prognosis, fit_prognosis
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence
from equipoise.inference.contrast import ABOVE, BELOW, USUAL_Z
from equipoise.numerics.weighted import divide

NOTABLE_SMD, LARGE_SMD, NOTABLE_KS = 0.1, 0.25, 0.1
# Past this, not even an outcome model can be trusted to bridge the arms.
UNBRIDGEABLE_SMD = 1.0
# The chance that a balanced design is called imbalanced, over all its terms of one degree.
FALSE_ALARM = 0.02
# A bias counts once the 95% interval would miss the truth this often: with an outcome model, and with none, whose
# interval is right on average only because it allows for some imbalance.
MOST_MISSES, MOST_MISSES_UNMODELLED = 1 / 8, 1 / 6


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
        # An outcome model makes up for a small difference, and `leftover_bias` sees what it does not.
        modelled = evidence.outcome_model.degree >= degree
        flagged = (size > (LARGE_SMD if modelled else NOTABLE_SMD)) & (size > critical * noise)
        if degree == 1:
            # Adjustment should remove even chance differences in what the score was fitted on.
            flagged |= (size > LARGE_SMD) & (size > min(critical, 2 + len(size) / 50) * noise)
        if not flagged.any():
            if degree == 1 and not modelled and size.max(initial=0) > LARGE_SMD:
                yield _chance_imbalance([terms[index - 1].label for index in entries[1]], size)
            continue
        worst = np.argmax(size * flagged)
        name = " times ".join(quoted(terms[index[worst] - 1].label) for index in entries if index[worst])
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


def capped_imbalance(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """The same rule, for what is balanced by the design's weights but not by the capped ones that the estimate uses."""
    means, covariates, arm = evidence.means, of_design.design.sample.covariates, evidence.contrast.arm
    if not means.capped_rows:
        return
    shares = means.weights[[arm, -1]] / means.weights[[arm, -1]].sum(axis=1, keepdims=True)
    differences = of_design.differences
    size = np.abs(divide((shares[0] - shares[1]) @ covariates.values, differences.spread[0, 1:]))
    by_chance = -ndtri(FALSE_ALARM / 2 / max(len(size), 1)) * np.linalg.norm(shares)
    size *= (size > max(LARGE_SMD, by_chance)) & (size > np.abs(differences.after[0, 1:]) + NOTABLE_SMD)
    if size.any():
        message = (
            f"The weights of {means.capped_rows:,} rows were capped, which leaves the arms {size.max():.2f} standard "
            f"deviations apart in {quoted(covariates.terms[size.argmax()].label)}: more than the balance table shows. "
            "The outcome model has to make up for that. Try trim 'crump', or estimand 'ato' with weighting."
        )
        yield Finding("caution", "capped_imbalance", message)


def _chance_imbalance(labels: list[str], sizes: np.ndarray) -> Finding:
    worst = [column for column in np.argsort(-sizes)[:3] if sizes[column] > NOTABLE_SMD]
    each = ", ".join(f"{quoted(labels[column])} by {sizes[column]:.2f}" for column in worst)
    message = (
        f"The arms still differ in {each} standard deviations. That could be chance, but it moves an estimate all the "
        "same. Set an outcome_model, or try adjustment 'entropy_balancing'."
    )
    return Finding("caution", "chance_imbalance", message)


def unlike_distributions(evidence: DesignEvidence) -> Iterator[Finding]:
    """A few extreme values can swell a standard deviation until it hides any difference. KS still shows it."""
    if evidence.outcome_model.is_flexible or not evidence.distributions:
        return
    differences, terms = evidence.differences, evidence.design.sample.covariates.terms
    # The Dvoretzky-Kiefer-Wolfowitz bound, on each column's effective rows.
    critical = np.sqrt(np.log(2 * len(evidence.distributions) / FALSE_ALARM) / 2)
    hidden = {
        column: distances[1]
        for column, (distances, _) in evidence.distributions.items()
        if distances[1] > max(NOTABLE_KS, critical * differences.least_noise[column])
        and abs(differences.after[0, 1 + column]) < NOTABLE_SMD
    }
    if hidden:
        worst, names = max(hidden, key=hidden.__getitem__), [terms[column].label for column in hidden]
        message = (
            f"The arms have like means but unlike distributions of {listed(names, 5)}: "
            f"the KS distance of {quoted(terms[worst].label)} is {hidden[worst]:.2f}. Try method 'auto', or give a "
            "skewed column as its logarithm."
        )
        yield Finding("caution", "distribution_imbalance", message)


def leftover_bias(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """What the weights leave of a flexible prognosis, beside what the interval can absorb.

    A flexible outcome model is judged by what its residuals still show, and any other by the outcome itself.
    """
    means, effect, outcome = evidence.means, evidence.effect, evidence.outcome
    prognosis, weights = evidence.prognosis, means.weights + means.model_weights
    if of_design.outcome_model.is_flexible:
        prognosis, weights = fit_prognosis(of_design.cohort, means.plain_residuals, outcome.observed), means.weights
    if not prognosis or effect.z is None:
        return
    loadings = (weights[evidence.contrast.arm] - weights[-1]) * means.standing_for
    parts = prognosis.worth(of_design.cohort, loadings)
    bias = sum(parts.values())
    se = evidence.contrast.se_towards(BELOW if bias > 0 else ABOVE)
    noise = min(se, np.sqrt(prognosis.residual_variance * (loadings @ loadings)))
    misses = MOST_MISSES if means.is_modelled else MOST_MISSES_UNMODELLED
    if abs(bias) > max(USUAL_Z * se + ndtri(misses) * noise, 1e-6 * outcome.sd):
        source = max(parts, key=lambda names: parts[names] * bias)
        code, advice = _remedy(source, prognosis, of_design)
        message = (
            f"The imbalance that remains, most of all in {' times '.join(map(quoted, source))}, is worth about "
            f"{bias:+.3g} in the outcome, which the standard error of {effect.se:.3g} does not allow for. {advice}"
        )
        yield Finding("caution", code, message)


def _remedy(source: tuple[str, ...], prognosis: Prognosis, evidence: DesignEvidence) -> tuple[str, str]:
    curve = prognosis.curves.get(source[0]) if len(source) == 1 else None
    if curve and curve.is_jagged:
        return "category_as_number", "Its whole numbers behave as the codes of a category: name it in `categorical`."
    if evidence.outcome_model.is_flexible:
        return "leftover_bias", "See that the outcome model has that column, or try adjustment 'weighting' or trimming."
    if curve or len(source) > 1:
        return "leftover_bias", "The outcome is not linear in it: try method 'auto', or outcome_model 'auto'."
    return "leftover_bias", "Try an outcome_model that has that column, or with strata, more of them."
