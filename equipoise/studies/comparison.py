"""Several analyses side by side, ranked by balance and never by the effect."""

import numpy as np

from api_schemas.comparison import ComparisonMember, ComparisonResult, ComparisonSpec, Disagreement, analysis_label
from api_schemas.errors import Problem
from api_schemas.result import Effect, Result


def compare(spec: ComparisonSpec, answers: list[Result | Problem]) -> ComparisonResult:
    """`answers` holds each member's result, or why it has none."""
    members = []
    for index, (analysis, member_spec, answer) in enumerate(zip(spec.analyses, spec.members(), answers, strict=True)):
        figures = {"error": answer} if isinstance(answer, Problem) else _figures(answer)
        members.append(
            ComparisonMember.model_validate(
                {"analysis": index, "label": analysis_label(analysis), "spec": member_spec} | figures
            )
        )
    members.sort(key=lambda member: (member.asamd.overall.after or 0) if member.asamd else np.inf)
    for rank, member in enumerate(members, 1):
        member.rank = None if member.error else rank
    return ComparisonResult(members=members, disagreement=_disagreement([m.effect for m in members if m.effect]))


def _figures(result: Result) -> dict[str, object]:
    return {
        "effect": result.effect,
        "effects": result.effects[:1]
        + [later.model_copy(update={"sensitivity": None}) for later in result.effects[1:]],
        "percent_bias_reduction": result.percent_bias_reduction,
        "asamd": result.balance.asamd,
        "max_smd": max((abs(row.smd_after or 0) for row in result.balance.covariates), default=0.0),
        "sample": result.sample,
        "verdict": result.verdict,
        "notes": result.notes,
        "seconds": sum(result.provenance.seconds.values()),
    }


def _disagreement(effects: list[Effect]) -> Disagreement | None:
    if len(effects) < 2:
        return None
    lowest, highest = min(effect.estimate for effect in effects), max(effect.estimate for effect in effects)
    se = float(np.median([effect.se for effect in effects]))
    spread = (highest - lowest) / se if se else None
    message = f"The estimates run from {lowest:.4g} to {highest:.4g}"
    if len({effect.estimand for effect in effects}) > 1:
        message += ", but they describe different populations, so they need not agree."
    elif spread is None or spread > 2:
        message += ". The choice of method matters more than sampling error does: go by balance and the verdicts."
    else:
        message += ", within two standard errors of each other."
    return Disagreement(
        lowest=lowest,
        highest=highest,
        range=highest - lowest,
        range_in_se=spread,
        same_sign=lowest * highest > 0,
        message=message,
    )
