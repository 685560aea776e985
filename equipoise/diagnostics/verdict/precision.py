"""Standard errors that cannot be trusted."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import quoted
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence

FEW_CLUSTERS, TOO_FEW_CLUSTERS = 15, 5
# So many rows decide an estimate if they move it by this many standard errors.
FEW_ROWS, NOTABLE_SHIFT = 3, 0.8
# In SDs of the arm's other residuals.
FAR_OUT = 5


def few_clusters(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """In any one arm, among the rows whose outcome counts."""
    sample = of_design.design.sample
    if sample.cluster is None:
        return
    used = (of_design.design.weights > 0) & evidence.outcome.observed
    fewest = min(len(np.unique(sample.cluster[arm][used[arm]])) for arm in sample.arms)
    if fewest < FEW_CLUSTERS:
        message = f"One arm spans only {fewest} clusters, so the interval may be too narrow. More clusters would help."
        yield Finding("unreliable" if fewest < TOO_FEW_CLUSTERS else "caution", "few_clusters", message)


def no_variance(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """The standard error is rounding noise."""
    if evidence.effect.z is None:
        message = "The outcome is fully explained, so there is no test. Check whether a covariate is derived from it."
        yield Finding("unreliable", "no_variance", message)


def influential_rows(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """A few outcomes, far out even for their arm, that hold most of the noise and move the estimate by its error."""
    means, outcome, errors = evidence.means, evidence.outcome, evidence.contrast.noise.row_errors
    if outcome.family.is_probability or evidence.effect.z is None:
        return
    squares = errors * errors
    notable = np.flatnonzero(squares > squares.sum() / (4 * FEW_ROWS))
    few = notable[np.argsort(-squares[notable])][:FEW_ROWS]
    shift = -means.arms.contrasts[evidence.contrast.arm][means.arms.codes[few]] @ errors[few]
    if squares[few].sum() <= squares.sum() / 2 or abs(shift) < NOTABLE_SHIFT * np.sqrt(squares.sum()):
        return
    residuals, others = means.plain_residuals, means.arms.indicators[means.arms.codes[few[0]]] & outcome.observed
    others[few] = False
    if others.any() and abs(residuals[few[0]] - residuals[others].mean()) > FAR_OUT * residuals[others].std():
        rows = ", ".join(str(row + 1) for row in evidence.cohort.columns.input_rows[evidence.cohort.rows[few]])
        message = (
            f"A few extreme values of {quoted(outcome.name)} decide the estimate: without row{'s' * (len(few) > 1)} "
            f"{rows}, where it reaches {outcome.values[few[0]]:.6g}, the estimate would move by about {shift:+.3g}. "
            "Check the values, or set the outcome's `winsorise`."
        )
        yield Finding("caution", "influential_rows", message)
