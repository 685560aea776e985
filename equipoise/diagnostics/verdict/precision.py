"""Standard errors that cannot be trusted."""

from collections.abc import Iterator

import numpy as np

from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence

FEW_CLUSTERS, TOO_FEW_CLUSTERS = 15, 5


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
