"""Plots, drawn on request from a stored result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import ndtri

from api_schemas.balance import Histogram
from api_schemas.comparison import ComparisonResult
from api_schemas.errors import EquipoiseError, quoted
from api_schemas.job import AnyResult
from api_schemas.model_summary import TuningTrace
from api_schemas.result import Effect, Result
from api_schemas.simulation import SimulationResult
from equipoise.report.canvas import BLUE, COLOURS, GREY, MARKERS, ORANGE, labelled_rows, legend_above, panels, to_svg
from equipoise.report.wording import outcome_label, shortened, term

MAX_ROWS = 40


def available_plots(result: AnyResult, covariate: str | None = None) -> dict[str, Callable[[], Figure]]:
    """By name, each as a function that draws it."""
    if isinstance(result, SimulationResult):
        return {"bias": partial(bias_curves, result)}
    if isinstance(result, ComparisonResult):
        effects = [(f"{member.rank}. {member.label}", member.effect) for member in result.members if member.effect]
        return {"forest": partial(forest, effects)} if effects else {}
    plots: dict[str, Callable[[], Figure]] = {
        "love": partial(love, result),
        "overlap": partial(histograms, result.overlap.histogram, "Propensity score", result),
    }
    if result.strata and result.effect:
        plots["strata"] = partial(strata_plot, result, result.effect)
    if result.balance.distributions:
        plots["distribution"] = partial(distribution, result, covariate)
    if result.model.tuning:
        plots["tuning"] = partial(tuning_trace, result.model.tuning)
    if result.effect and result.subgroups:
        parts = [
            (term(by.name, level.level), level.effect) for by in result.subgroups for level in by.levels if level.effect
        ]
        plots["forest"] = plots["subgroups"] = partial(forest, [("All rows", result.effect), *parts])
    if len(result.effects) > 1:
        plots["forest"] = partial(outcomes_forest, result.effects)
    return plots


def plot(result: AnyResult, name: str, covariate: str | None = None) -> str:
    """One of those, as SVG."""
    plots = available_plots(result, covariate)
    if name not in plots:
        raise EquipoiseError(
            "no_such_plot", f"This result has no plot '{name}'. It has: {', '.join(plots) or 'none'}.", status=404
        )
    return to_svg(plots[name])


def love(result: Result) -> Figure:
    """Absolute standardised differences before and after (Love 2004)."""
    rows = sorted(result.balance.covariates, key=lambda row: -max(abs(row.smd_before or 0), abs(row.smd_after or 0)))
    # The worst after adjustment must show, even if they were fine before.
    worst_after = sorted(rows, key=lambda row: -abs(row.smd_after or 0))[: MAX_ROWS // 2]
    others = [row for row in rows if row not in worst_after][: MAX_ROWS // 2]
    shown = sorted(worst_after + others, key=lambda row: -abs(row.smd_before or 0))
    figure, axes = labelled_rows([term(row.name, row.level) for row in shown])
    before, after = np.abs(np.array([[row.smd_before, row.smd_after] for row in shown], float)).T
    axes.plot(before, range(len(shown)), "o", color=ORANGE, markerfacecolor="none", label="Before", clip_on=False)
    axes.plot(after, range(len(shown)), "D", color=BLUE, markersize=5, label="After", clip_on=False)
    axes.axvline(0.1, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_xlim(left=0)
    selection = f" (the {len(shown)} least balanced of {len(rows):,})" if len(rows) > len(shown) else ""
    axes.set_xlabel(f"Absolute standardised difference{selection}")
    legend_above(figure, axes)
    return figure


def histograms(histogram: Histogram, label: str, result: Result) -> Figure:
    """The arms' distributions, before and after side by side."""
    figure, pair = panels(2)
    stages = [
        ("Before", histogram.treated_before, histogram.control_before),
        ("After", histogram.treated_after, histogram.control_after),
    ]
    edges = np.array(histogram.edges)
    if edges[0] == edges[-1]:
        edges = edges[0] + np.linspace(0, 0.1, len(edges))
    for axes, (title, treated, control) in zip(pair, stages, strict=True):
        axes.stairs(
            control,
            edges,
            fill=True,
            color=ORANGE,
            alpha=0.4,
            label=f"Control ({shortened(result.sample.control.label, 20)})",
        )
        axes.stairs(
            treated, edges, color=BLUE, linewidth=1.6, label=f"Treated ({shortened(result.sample.treated.label, 20)})"
        )
        axes.set(title=title, xlabel=shortened(label, 40))
        axes.xaxis.set_major_locator(MaxNLocator(5))
    pair[0].set_ylabel("Share of the arm")
    legend_above(figure, pair[0])
    return figure


def distribution(result: Result, covariate: str | None) -> Figure:
    """By default, of the covariate whose distributions differ most after adjustment."""
    stored = {found.name: found for found in result.balance.distributions}
    gaps = {row.name: row.ks_after or 0 for row in result.balance.covariates if row.level is None}
    name = covariate or max(stored, key=lambda each: gaps.get(each, 0))
    if name not in stored:
        detail = f"No distribution of {quoted(name)} is kept. These are: {', '.join(map(quoted, stored))}."
        raise EquipoiseError("no_such_plot", detail, "covariate", status=404)
    return histograms(stored[name], name, result)


def strata_plot(result: Result, effect: Effect) -> Figure:
    """The effect in each stratum, over the whole one."""
    figure, (axes,) = panels()
    numbers, effects, errors = np.array([[row.stratum, row.effect, row.se] for row in result.strata], float).T
    margins = -ndtri(result.provenance.spec.alpha / 2) * errors
    axes.axhspan(*effect.ci, color=ORANGE, alpha=0.2, linewidth=0)
    axes.axhline(effect.estimate, color=ORANGE, label="Overall, with its interval")
    axes.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.errorbar(numbers, effects, margins, fmt="o", color=BLUE, markersize=4, elinewidth=1, label="Stratum")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Stratum, from the lowest scores up", ylabel="Effect")
    legend_above(figure, axes)
    return figure


def tuning_trace(trace: TuningTrace) -> Figure:
    """Each candidate by the criterion that chose among them."""
    labels = [
        ", ".join(f"{name} {value:.4g}" for name, value in trial.hyperparameters.items())
        + " (ruled out)" * (trial.objective is None)
        for trial in trace.trials
    ]
    figure, axes = labelled_rows(labels)
    values = np.array([trial.objective for trial in trace.trials], float)
    kinds = np.array(["Chosen" if trial.chosen else "Tried" for trial in trace.trials])
    for kind, marker, colour in (("Tried", "o", BLUE), ("Chosen", "D", ORANGE)):
        if (kinds == kind).any():
            axes.plot(values[kinds == kind], np.flatnonzero(kinds == kind), marker, color=colour, label=kind)
    axes.set_xlabel("Imbalance after adjustment" if trace.criterion == "balance" else "Held-out log loss")
    legend_above(figure, axes)
    return figure


def forest(effects: Sequence[tuple[str, Effect]]) -> Figure:
    """Labelled effects on one scale."""
    return _intervals(
        [label for label, _ in effects],
        [(effect.estimate, *effect.ci) for _, effect in effects],
        "Effect, with its interval",
    )


def outcomes_forest(effects: list[Effect]) -> Figure:
    """Outcomes have units of their own, so each effect is shown in its outcome's standard deviations."""
    points = [np.divide([effect.estimate, *effect.ci], effect.outcome_sd or 1) for effect in effects]
    return _intervals(list(map(outcome_label, effects)), points, "Effect in SDs of the outcome, with its interval")


def bias_curves(result: SimulationResult) -> Figure:
    """By analysis, and along the varied parameter if there is one."""
    label = "Bias, with two Monte Carlo errors"
    points = [(row.bias.value, 2 * (row.bias.mc_error or 0)) for row in result.performance]
    if result.parameter is None:
        biases, margins = np.array(points, float).T
        ends = np.column_stack([biases, biases - margins, biases + margins])
        return _intervals([row.label for row in result.performance], ends, label)
    labels = {row.analysis: row.label for row in result.performance}
    figure, (axes,) = panels(height=max(3.6, 1.1 + 0.2 * len(labels)), right=2.5)
    for analysis, name in labels.items():
        curve = sorted(
            (row.value or 0, *point)
            for row, point in zip(result.performance, points, strict=True)
            if row.analysis == analysis
        )
        style: dict[str, Any] = {"color": COLOURS[analysis % len(COLOURS)], "marker": MARKERS[analysis % len(MARKERS)]}
        axes.errorbar(*np.array(curve, float).T, markersize=4, linewidth=1, label=shortened(name, 28), **style)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlabel=result.parameter, ylabel=label)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _intervals(labels: list[str], points: ArrayLike, meaning: str) -> Figure:
    """`points` has each one's centre and two ends."""
    figure, axes = labelled_rows(labels)
    centres, *ends = np.array(points, float).T
    axes.errorbar(centres, range(len(labels)), xerr=np.abs(ends - centres), fmt="o", color=BLUE, markersize=5)
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_xlabel(meaning)
    return figure
