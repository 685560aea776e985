"""A result as plain text."""

import textwrap

from api_schemas.result import Result
from equipoise.report.wording import (
    CAVEAT,
    fixed,
    headline,
    interval,
    left_out_of,
    missing_outcomes,
    number,
    outcome_label,
    own_reasons,
    p_value,
    printable,
    shortened,
    term,
    when_ok,
)

WIDTH, MAX_COVARIATES = 96, 10


def text_summary(result: Result) -> str:
    """The effects, the verdict, the rows and the worst balance, for a terminal."""
    effect, sample = result.effect, result.sample
    lines = [headline(result), "", f"Verdict: {result.verdict.level}"]
    lines += [f"  - {reason.message}" for reason in result.verdict.reasons] or [f"  {when_ok(result)}"]
    if len(result.effects) > 1:
        lines += ["", *_effects_table(result)]
    elif effect:
        lines += [
            "",
            f"{effect.estimand.upper()} {number(effect.estimate)}, "
            f"SE {number(effect.se)} ({effect.se_method}), z {fixed(effect.z, 2)}, "
            f"p {p_value(effect.p_value)}; unadjusted {number(effect.unadjusted)}",
        ]
    lines += ["", f"Rows: {sample.rows_analysed:,} of {sample.rows_received:,} analysed"]
    for name, arm in (("treated", sample.treated), ("control", sample.control)):
        lines.append(f"  {name} ({arm.label}): {arm.n:,}, effectively {arm.ess:,.0f}")
    lines += [f"  {dropped.reason}: {dropped.rows:,}" for dropped in sample.dropped]
    lines += [f"  filled in {imputed.name}: {imputed.rows:,}" for imputed in sample.imputed]
    lines += [f"  {missing}" for missing in [missing_outcomes(result)] if missing]
    lines += ["", f"{'Standardised differences, worst first':<44}{'before':>8}{'after':>8}"]
    worst = sorted(result.balance.covariates, key=lambda row: -abs(row.smd_after or 0))[:MAX_COVARIATES]
    lines += [
        f"  {shortened(term(row.name, row.level), 40):<42}{fixed(row.smd_before):>8}{fixed(row.smd_after):>8}"
        for row in worst
    ]
    if result.percent_bias_reduction is not None:
        lines.append(f"Bias in the score reduced by {fixed(result.percent_bias_reduction, 1)}%")
    of_first = f", for {result.effects[0].outcome}" if len(result.effects) > 1 else ""
    for subgroups in result.subgroups:
        lines += [
            "",
            f"By {subgroups.name}{of_first}"
            + (
                f" (equal effects{left_out_of(subgroups.test)}: p {p_value(subgroups.test.p_value)})"
                if subgroups.test
                else ""
            ),
        ]
        for level in subgroups.levels:
            found = (
                f"{number(level.effect.estimate)} ({interval(level.effect)}), {level.verdict and level.verdict.level}"
                if level.effect
                else f"ASAMD {fixed(level.asamd)}"
            )
            lines.append(f"  {level.level}: {level.error.detail if level.error and not level.effect else found}")
            others = [each for each in level.effects if each is not level.effect]
            lines += [f"    {outcome_label(each)}: {number(each.estimate)} ({interval(each)})" for each in others]
    lines += ["", *(f"Note: {note.message}" for note in result.notes), CAVEAT]
    if result.sensitivity and result.sensitivity.e_value:
        lines.append(f"Sensitivity{of_first}: " * bool(of_first) + result.sensitivity.e_value.meaning)
    return "\n".join(
        textwrap.fill(printable(line), WIDTH, subsequent_indent="    " * line.startswith(" ")) for line in lines
    )


def _effects_table(result: Result) -> list[str]:
    def line(*cells: str) -> str:
        return f"{cells[0]:<32}{cells[1]:>11}{cells[2]:>26}{cells[3]:>12}  {cells[4]}"

    lines = [line("Outcome", result.effects[0].estimand.upper(), "interval", "adjusted p", "verdict")]
    for effect in result.effects:
        figures = number(effect.estimate), interval(effect), p_value(effect.p_value_adjusted)
        lines.append(
            line(f"  {shortened(outcome_label(effect), 29)}", *figures, effect.verdict.level if effect.verdict else "")
        )
        lines += [f"    - {reason.message}" for reason in own_reasons(effect, result)]
    return lines
