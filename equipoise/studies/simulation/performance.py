"""Running a simulation's parts, and summarising them as in Morris, White and Crowther (2019), table 6."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from api_schemas.base import Figure, Model
from api_schemas.comparison import analysis_label
from api_schemas.errors import EquipoiseError, Problem
from api_schemas.simulation import Estimated, Performance, SimulationResult, SimulationSpec
from equipoise.numerics.arrays import Floats
from equipoise.runtime.allowance import Allowance
from equipoise.runtime.stages import ignore_progress
from equipoise.studies.analysis import analyse
from equipoise.studies.simulation.designs import draw, true_effect
from equipoise.studies.simulation.parts import Part, split_into_parts


class Replication(Model):
    estimate: float
    se: float
    ci: tuple[float, float]
    asamd: tuple[Figure, Figure, Figure]
    ok: bool


class Replications(Model):
    answers: list[Replication | Problem]


def run_part(spec: SimulationSpec, part: Part, allowance: Allowance) -> Replications:
    """A replication's data depend on the seed and its number alone, so all analyses meet the same draws."""
    setting = spec.settings()[part.setting]
    member = setting.members()[part.analysis]
    answers: list[Replication | Problem] = []
    for number in part.replications:
        frame = draw(setting.design, setting.n, np.random.default_rng([spec.seed, number]))
        try:
            result = analyse(frame, member, replace(allowance, on_progress=ignore_progress)).result
        except EquipoiseError as error:
            answers.append(error.problem)
            continue
        effect, asamd = result.effect, result.balance.asamd
        assert effect
        figures = (asamd.main.after, asamd.squares.after, asamd.interactions.after)
        answers.append(
            Replication(
                estimate=effect.estimate, se=effect.se, ci=effect.ci, asamd=figures, ok=result.verdict.level == "ok"
            )
        )
    return Replications(answers=answers)


def summarise_simulation(spec: SimulationSpec, parts: list[Replications | Problem]) -> SimulationResult:
    """`parts` follows `split_into_parts(spec)`. A part that failed as a whole fails each of its replications."""
    cells: dict[tuple[int, int], list[Replication | Problem]] = defaultdict(list)
    for part, answer in zip(split_into_parts(spec), parts, strict=True):
        cells[part.setting, part.analysis] += (
            [answer] * len(part.replications) if isinstance(answer, Problem) else answer.answers
        )
    performance = []
    for number, setting in enumerate(spec.settings()):
        members = setting.members()
        truths = {estimand: true_effect(setting.design, estimand) for estimand in {m.estimand for m in members}}
        for index, member in enumerate(members):
            heading = {
                "analysis": index,
                "label": analysis_label(spec.analyses[index]),
                "value": spec.vary and spec.vary.values[number],
            }
            performance.append(
                Performance.model_validate(heading | _performance(cells[number, index], truths[member.estimand]))
            )
    return SimulationResult(parameter=spec.vary.parameter if spec.vary else None, performance=performance)


def _performance(answers: list[Replication | Problem], truth: float) -> dict[str, object]:
    found = [answer for answer in answers if isinstance(answer, Replication)]
    failures = [answer for answer in answers if isinstance(answer, Problem)]
    estimates = np.array([answer.estimate for answer in found])
    errors = estimates - truth
    sd = errors.std(ddof=1) if len(found) > 1 else np.nan
    main, squares, interactions = np.array([answer.asamd for answer in found], float).reshape(-1, 3).T
    return {
        "truth": truth,
        "replications": len(found),
        "failures": len(failures),
        "first_error": failures[0] if failures else None,
        "mean_estimate": _average(estimates).value,
        "bias": _average(errors),
        "percent_bias": _average(100 * errors / (abs(truth) or np.nan)),
        "mse": _average(errors**2),
        "se": Estimated(value=sd, mc_error=sd / np.sqrt(2 * max(len(found) - 1, 1))),
        "reported_se": _average(np.array([answer.se for answer in found])),
        "coverage": _average(np.array([answer.ci[0] <= truth <= answer.ci[1] for answer in found], float)),
        "asamd_main": _average(main),
        "asamd_squares": _average(squares),
        "asamd_interactions": _average(interactions),
        "verdict_ok": _average(np.array([answer.ok for answer in found], float)),
    }


def _average(values: Floats) -> Estimated:
    return Estimated(
        value=values.mean() if len(values) else None,
        mc_error=values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else None,
    )
