"""A result in sentences, for the report and the text summary alike."""

import math
import unicodedata

from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.comparison import ComparisonSpec
from api_schemas.errors import listed
from api_schemas.methods import METHODS, OUTCOME_MODELS
from api_schemas.result import Effect, Heterogeneity, Ratio, Reason, Result, Textbook
from api_schemas.spec import Spec
from equipoise.diagnostics.verdict.balance import NOTABLE_SMD

WHOSE_EFFECT = {"ate": "everyone", "att": "the treated", "atc": "the controls", "ato": "the overlap population"}
STANDARD_ERRORS = {
    "stratified": "combines the variances within strata",
    "influence": "comes from the estimate's influence values",
    "influence_fitted_score": "is a sandwich estimate that allows for the fitted score",
    "matched_sets": "is clustered by matched set",
    "abadie_imbens": "is that of Abadie and Imbens (2006)",
    "abadie_imbens_fitted_score": "is that of Abadie and Imbens (2016), which allows for the fitted score",
    "clustered": "is robust to clustering",
    "bootstrap": "comes from a bootstrap of the whole analysis",
}
UNBOUNDED = "\u221e"
FILLS = {
    "median": "the median, or for a category a level of their own",
    "regression": "their regression on the other covariates",
    "multiple": "multiple imputation",
}
CAVEAT = "No method here removes confounding by what was not measured."


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits, without an exponent where that is readable."""
    if value is None:
        return "\u2013"
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def fixed(value: float | None, decimals: int = 3) -> str:
    """So many decimals, and no minus before a zero."""
    return "\u2013" if value is None else f"{value:z,.{decimals}f}"


def p_value(value: float | None) -> str:
    """To three decimals."""
    return "< 0.001" if value is not None and value < 0.001 else fixed(value)


def term(name: str, level: str | None) -> str:
    """A covariate, or one of its levels."""
    return name if level is None else f"{name} = {level}"


def printable(text: str) -> str:
    """Control characters would break an SVG, or drive a terminal."""
    return "".join(" " if unicodedata.category(char) in ("Cc", "Cs", "Cn") else char for char in text)


def shortened(text: str, width: int) -> str:
    """On one line, with the middle cut out of what is wider than so many Latin letters."""
    text = printable(text)
    shown = sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
    keep = len(text) * (width - 1) // max(shown, 1)
    return text if shown <= width else f"{text[: keep - keep // 3]}\u2026{text[len(text) - keep // 3 :]}"


def interval(effect: Effect | Ratio | Textbook, digits: int = 4) -> str:
    """Its two ends."""
    return " to ".join(UNBOUNDED if end is None else number(end, digits) for end in effect.ci)


def headline(result: Result) -> str:
    """The first effect in a sentence or two."""
    spec, effect, sample = result.provenance.spec, result.effect, result.sample
    contrast = f"{spec.treatment} = {sample.treated.label} rather than {sample.control.label}"
    if effect is None:
        return f"A design for {contrast}, with no outcome. It balances the covariates as shown below."
    outcome = spec.outcome_specs()[0].column
    what = f"the risk that {outcome} = {effect.event}" if effect.event else outcome
    population = WHOSE_EFFECT[effect.estimand] + (" kept in the analysis" if sample.population_change else "")
    level = f"{100 * (1 - spec.alpha):g}% interval"
    sentence = (
        f"Averaged over {population}, "
        f"{contrast} changes {what} by an estimated {number(effect.estimate)} ({level} {interval(effect)})."
    )
    if effect.risk_ratio:
        sentence += f" The risk ratio is {ratio(effect.risk_ratio)}."
    return sentence + ("" if effect.significant else " The data are compatible with no effect.")


def outcome_label(effect: Effect) -> str:
    """With its event, if it has one."""
    return term(effect.outcome or "", effect.event) + " (negative control)" * effect.negative_control


def ratio(found: Ratio | None) -> str:
    """With its interval."""
    if not found:
        return "\u2013"
    return f"{UNBOUNDED if found.estimate is None else number(found.estimate, 3)} ({interval(found, 3)})"


def when_ok(result: Result) -> str:
    """What a verdict of `ok` says. It is never "no problem" over differences that the reader can see."""
    sizes = [abs(row.smd_after or 0) for row in result.balance.covariates]
    if (largest := max(sizes, default=0)) <= NOTABLE_SMD:
        return "The checks found no problem."
    bearing = (
        "The outcome model adjusts for them."
        if result.outcome_model
        else "They are within chance, but they move an estimate all the same: an outcome model would adjust for them."
    )
    count = sum(size > NOTABLE_SMD for size in sizes)
    return f"No check failed, but differences over {NOTABLE_SMD} SD remain: {count:,}, up to {largest:.2f}. {bearing}"


def left_out_of(test: Heterogeneity) -> str:
    """Empty if it covers every level that has an effect."""
    return f", without the unreliable {listed(test.left_out)}" * bool(test.left_out)


def filled_gaps(result: Result) -> list[str]:
    """A sentence for each way in which gaps were filled."""
    counts = {
        fill: [f"{each.name} ({each.rows:,})" for each in result.sample.imputed if each.fill == fill] for fill in FILLS
    }
    return [
        f"Gaps in {', '.join(names) if len(names) <= 25 else f'{len(names):,} covariates'} were given an indicator and "
        f"filled by {FILLS[fill]}."
        for fill, names in counts.items()
        if names
    ]


def own_reasons(effect: Effect, result: Result) -> list[Reason]:
    """Those that the job's verdict does not give."""
    return (
        [reason for reason in effect.verdict.reasons if reason not in result.verdict.reasons] if effect.verdict else []
    )


def missing_outcomes(result: Result) -> str:
    """Empty if there are none."""
    counts = [f"{effect.outcome} ({effect.outcomes_missing:,})" for effect in result.effects if effect.outcomes_missing]
    return f"Missing outcomes, for which like rows stand in: {', '.join(counts)}." * bool(counts)


def subject(spec: Spec | ComparisonSpec) -> str:
    """The outcome, or how many there are."""
    outcomes = spec.outcome_specs()
    return f"{len(outcomes)} outcomes" if len(outcomes) > 1 else "".join(each.column for each in outcomes)


def methods_paragraph(result: Result) -> str:
    """What was done, as a paper would say it."""
    spec, sample, asamd = result.provenance.spec, result.sample, result.balance.asamd.main
    aim = (
        f"estimated the average effect of {spec.treatment} on {', '.join(outcomes)}"
        if (outcomes := [each.column for each in spec.outcome_specs()])
        else f"designed a comparison by {spec.treatment}"
    )
    names = ", ".join(spec.covariates) if len(spec.covariates) <= 25 else f"{len(spec.covariates):,} covariates"
    names += f", with the products {', '.join(map(' * '.join, spec.terms[:25]))}" if spec.terms else ""
    tuned = {"balance": ", tuned for covariate balance", "prediction": ", tuned for held-out log loss"}.get(
        str(spec.tuning), ""
    )
    method, model = METHODS[spec.method], OUTCOME_MODELS[spec.outcome_model or "none"]
    imputation = result.effect and result.effect.imputation
    sentences = [
        f"We {aim} for {WHOSE_EFFECT[spec.estimand]} ({spec.estimand.upper()}), analysing {sample.rows_analysed:,} of "
        f"{sample.rows_received:,} rows ({sample.treated.n:,} treated, {sample.control.n:,} controls).",
        f"Propensity scores were taken from the column {spec.score_column}, and balance was checked on {names}."
        if method.reads_scores
        else (f"Propensity scores were fitted by {method.wording}{tuned if result.model.tuning else ''}, on {names}."),
        *(note.message for note in result.notes if note.code in ("complete_rows", "rare_levels_pooled", "winsorised")),
        *filled_gaps(result),
        imputation
        and f"Each of {imputation.count} imputations, by chained equations with the treatment and the outcome, "
        "was analysed in full, and the results were pooled by Rubin's rules.",
        spec.sample_weight and f"The survey weights in {spec.sample_weight} were used throughout.",
        result.design.trim_bounds
        and "Rows with scores outside {:.3g} to {:.3g} were left out.".format(*result.design.trim_bounds),
        ADJUSTMENTS[spec.adjustment].wording(spec, result.design)
        + (f", within exact groups of {', '.join(spec.exact)}." if spec.exact else "."),
        model.degree and f"The estimate was made doubly robust with an outcome model, {model.wording}.",
        any(effect.outcomes_missing for effect in result.effects)
        and "Observed outcomes were weighted by the inverse of their chance of being observed, from a logistic model.",
        len(result.effects) > 1
        and "P-values were adjusted for the number of outcomes by the step-down maximum |z| test.",
        (
            f"The mean absolute standardised difference was {fixed(asamd.before)} before adjustment and "
            f"{fixed(asamd.after)} after."
        ),
        result.effect
        and f"The standard error {STANDARD_ERRORS[result.effect.se_method]}"
        + (f" (clusters: {spec.cluster})." if spec.cluster else "."),
        # A result of format 1 has no `effects`, and Wald's interval.
        result.effects
        and "Intervals are for the population, and join score-type limits for each arm's mean, which allow for skew.",
        f"The analysis assumes no unmeasured confounding. It used Equipoise {result.provenance.versions['equipoise']}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))
