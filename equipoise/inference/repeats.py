"""The arms' means with their uncertainty, and what repeats of the analysis add to that."""

from dataclasses import dataclass, field, replace

from api_schemas.result import Imputation
from equipoise.diagnostics.finding import Finding
from equipoise.inference.bootstrap import Draws
from equipoise.inference.estimates import Estimates
from equipoise.inference.pooling import missing_information, pool
from equipoise.numerics.arrays import Floats


@dataclass(frozen=True)
class Inference:
    sampling: Estimates  # with the covariance from sampling alone
    bias_allowance: Floats  # (sources, arms)
    textbook: Estimates | None  # with the covariance that textbooks give them
    imputation: Imputation | None = None

    @property
    def means(self) -> Estimates:
        return self.sampling.allowing_for(self.bias_allowance)

    def without_influence(self) -> "Inference":
        """Small enough to keep hundreds of."""
        textbook = self.textbook and replace(self.textbook, influence=None)
        return replace(self, sampling=replace(self.sampling, influence=None), textbook=textbook)


@dataclass(frozen=True)
class Repeats:
    """Of one outcome's analysis: a bootstrap's draws, or the other imputations, or neither."""

    draws: Draws | None = None
    imputations: list[Inference] = field(default_factory=list)

    def applied_to(self, own: Inference) -> Inference:
        if self.draws:
            resampled = self.draws.applied_to(own.sampling)
            return replace(own, sampling=resampled, textbook=own.textbook and resampled)
        if not self.imputations:
            return own
        each = [own, *self.imputations]
        means, textbook = [one.means for one in each], [one.textbook for one in each if one.textbook]
        summary = Imputation(count=len(each), missing_information=missing_information(means))
        # Each imputation's allowance for bias is in the pooled covariance already.
        return Inference(pool(means), own.bias_allowance[:0], pool(textbook) if textbook else None, summary)

    def findings(self) -> list[Finding]:
        return self.draws.findings() if self.draws else []
