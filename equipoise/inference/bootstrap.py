"""The covariance of estimates over a bootstrap's draws (Efron 1979)."""

from dataclasses import dataclass, field, replace

import numpy as np

from api_schemas.errors import EquipoiseError
from equipoise.diagnostics.finding import Finding
from equipoise.inference.estimates import Estimates

MAX_FAILED_SHARE = 0.1


@dataclass(frozen=True)
class Draws:
    means: list[list[float]] = field(default_factory=list)  # of the arms, for each draw that could be analysed
    failures: list[str] = field(default_factory=list)  # why each of the others could not

    def __add__(self, later: "Draws") -> "Draws":
        return Draws(self.means + later.means, self.failures + later.failures)

    def are_hopeless(self, asked_for: int) -> bool:
        return len(self.failures) > MAX_FAILED_SHARE * asked_for

    def applied_to(self, estimates: Estimates) -> Estimates:
        """With the draws' covariance. The influence values stay, for correlations with other estimates."""
        if self.are_hopeless(len(self.means) + len(self.failures)):
            detail = f"Over a tenth of the bootstrap's draws could not be analysed. The first: {self.failures[0]}"
            raise EquipoiseError("bootstrap_failed", detail, "bootstrap")
        return replace(estimates, covariance=np.cov(np.array(self.means).T), method="bootstrap")

    def findings(self) -> list[Finding]:
        message = f"{len(self.failures)} draws could not be analysed, so the interval may be too narrow. The first:"
        return [Finding("caution", "bootstrap_draws_failed", f"{message} {failure}") for failure in self.failures[:1]]
