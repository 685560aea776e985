"""The adjustments, each as one record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal


@dataclass(frozen=True)
class AdjustmentRecord:
    module: str  # in equipoise/design, with an `adjust`
    # A report's sentence, from the spec and the result's `design`.
    wording: Callable[[Any, Any], str]
    # The spec's options that apply to it, and not to every adjustment.
    options: tuple[str, ...] = ()
    estimands: tuple[str, ...] = ("ate", "att", "atc")
    # Whether its sets are too small to apply survey weights within.
    matches: bool = False
    # That an exact group must have.
    least_rows_of_an_arm: int = 1


def _nearest(spec: Any, design: Any) -> str:
    caliper = f" and a caliper of {spec.caliper:g} standard deviations of its logit" if spec.caliper else ""
    return (
        f"Rows were matched {spec.ratio}:1 on the nearest score, with{'out' * (not spec.replace)} replacement{caliper}"
    )


def _weighting(spec: Any, design: Any) -> str:
    return (
        "Rows were given overlap weights" if spec.estimand == "ato" else "Rows were weighted by inverse probabilities"
    )


ADJUSTMENTS = {
    "stratification": AdjustmentRecord(
        "stratification",
        lambda spec, design: f"Rows were grouped into {design.strata_used} strata of the score",
        options=("strata", "exact"),
        least_rows_of_an_arm=2,
    ),
    "full_matching": AdjustmentRecord(
        "full_matching",
        lambda spec, design: f"Optimal full matching on the score formed {design.matched_sets} sets",
        options=("exact",),
        matches=True,
    ),
    "nearest_matching": AdjustmentRecord(
        "nearest_matching", _nearest, options=("ratio", "replace", "caliper", "exact"), matches=True
    ),
    "weighting": AdjustmentRecord("weighting", _weighting, estimands=("ate", "att", "atc", "ato")),
    "entropy_balancing": AdjustmentRecord(
        "entropy_balancing",
        lambda spec, design: "Entropy balancing weighted the arms to the target population's covariate means",
    ),
}

if TYPE_CHECKING:
    Adjustment = str
else:
    Adjustment = Literal[*ADJUSTMENTS]
