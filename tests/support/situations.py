"""Data as people really have them, each with a known effect. The tests and `benchmarks/situations.py` share them.

clean    the interval should hold the truth, and the verdict be `ok`
right    the interval should hold the truth, whatever the verdict
flagged  no method could mend it, so the verdict should name the cause
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from equipoise import estimate

SITUATIONS = {}
LOGISTIC = {"method": "logistic"}
WEIGHTING = LOGISTIC | {"adjustment": "weighting"}
AIPW = WEIGHTING | {"outcome_model": "linear"}


@dataclass(frozen=True)
class Situation:
    label: str
    kind: str
    make: object
    spec: dict
    code: str | None  # of the reason that must be given, where only one will do
    column: str | None  # that it must name

    def analyse(self, draw, **more):
        """That draw's result and true effect. Columns whose names begin with `_` are no covariates."""
        columns, truth = self.make(np.random.default_rng([16, draw]))
        covariates = [name for name in columns if name not in ("z", "y") and not name.startswith("_")]
        spec = {"treatment": "z", "outcome": "y", "covariates": covariates} | self.spec | more
        return estimate(pl.DataFrame(columns), **spec), truth

    def is_named_by(self, result):
        return any(
            self.code in (None, reason.code) and f"'{self.column}'" in reason.message
            for reason in result.verdict.reasons
        )


def situation(kind, label, code=None, column=None, **spec):
    def register(make):
        SITUATIONS[label] = Situation(label, kind, make, spec, code, column)
        return make

    return register


def coin(random, log_odds):
    return random.random(len(log_odds)) < expit(log_odds)


def without(values, gaps):
    return np.where(gaps, np.nan, values)


def clinic(random, n=1200, odds=-0.5):
    """Severity confounds strongly and age a little. The effect is -1."""
    severity, age, female = random.normal(size=n), random.normal(size=n), random.random(n) < 0.5
    z = coin(random, odds + 0.8 * severity - 0.3 * age)
    y = 1.5 * severity + 0.6 * age - 0.4 * female - z + random.normal(size=n)
    return {"severity": severity, "age": np.round(60 + 12 * age), "female": female, "z": z, "y": y}


@situation("clean", "Nothing wrong")
@situation("clean", "Nothing wrong, logistic strata", **LOGISTIC)
@situation("clean", "Nothing wrong, weighting", **WEIGHTING)
@situation("clean", "Nothing wrong, matching", **LOGISTIC, adjustment="nearest_matching", estimand="att")
def nothing_wrong(random):
    return clinic(random), -1


@situation("clean", "A small study, 120 rows")
def small(random):
    return clinic(random, 120, 0), -1


@situation("clean", "A baseline that explains 93%")
def strong_baseline(random):
    data = clinic(random)
    return data | {"y": data["severity"] + 0.1 * data["z"] + random.normal(0, 0.27, 1200)}, 0.1


@situation("clean", "Log-normal costs, even arms")
def costs(random):
    data = clinic(random, 2000, 0)
    return data | {"y": np.exp(random.normal(0.3 * data["severity"], 0.8))}, 0


@situation("clean", "Counts, scores and a long-tailed category")
@situation("clean", "Counts, scores and a long-tailed category, AIPW", **AIPW)
def mixed_columns(random):
    data, town = clinic(random, 2000), np.minimum(random.geometric(0.15, 2000), 40)
    visits, rating = random.negative_binomial(1, 0.35, 2000), random.integers(1, 11, 2000)
    y = data["y"] + 0.2 * np.sin(3 * town) + 0.1 * visits
    return data | {"town": [f"t{code}" for code in town], "visits": visits, "rating": rating, "y": y}, -1


@situation("clean", "A trial that randomised 50 schools", cluster="_school")
@situation("clean", "A trial that randomised 50 schools, AIPW", **AIPW, cluster="_school")
def cluster_trial(random):
    school = np.repeat(np.arange(50), 30)
    wealth, ability = random.normal(size=50)[school], random.normal(size=1500) + random.normal(size=50)[school] / 2
    z = (random.permutation(50) < 25)[school]
    y = 0.5 * z + 0.5 * wealth + ability + random.normal(0, 0.4, 50)[school] + random.normal(size=1500)
    return {"wealth": wealth, "ability": ability, "_school": school, "z": z, "y": y}, 0.5


@situation("right", "Spending with a long tail, 2% treated")
def rare_adoption(random):
    data = clinic(random, 5000, -4.2)
    return data | {"y": coin(random, data["severity"] / 2 - 1.3) * random.lognormal(0.2 * data["severity"], 1.4)}, 0


@situation("right", "About two events among the treated")
def rare_event(random):
    data = clinic(random, 1500, -2.5)
    return data | {"y": coin(random, 0.3 * data["severity"] - 4.5)}, 0


@situation("right", "An effect that grows with the score, plain strata", **LOGISTIC, strata=20)
def uneven_effect(random):
    need = random.normal(size=1500)
    z = coin(random, 0.4 * need)
    return {"need": need, "z": z, "y": z * (0.5 + 4 * need) + random.normal(size=1500)}, 0.5


@situation("right", "An outcome that is a curve in a risk score")
def curve_in_a_risk_score(random):
    x = random.normal(size=(8, 2000))
    risk = x.sum(axis=0) / np.sqrt(8)
    z = coin(random, 1.2 * risk)
    return {f"x{j}": x[j] for j in range(8)} | {"z": z, "y": z + 3 * np.tanh(2 * risk) + random.normal(size=2000)}, 1


@situation("right", "An outcome model that lacks the confounder", outcome_covariates=["age"])
def only_the_score_is_right(random):
    return clinic(random, 2000), -1


@situation("right", "An outcome model that lacks what the effect varies with", outcome_covariates=["age"])
def only_the_score_knows_the_effect(random):
    data = clinic(random, 2000, -1)
    return data | {"y": data["y"] + 2 * data["z"] * data["severity"] ** 2}, 1


@situation("right", "Confounding by cut-offs on sums of eight columns")
def off_the_axes(random):
    x = random.normal(size=(8, 1200))
    frailty, strain = x.sum(axis=0) / np.sqrt(8), (x[:4] - x[4:]).sum(axis=0) / np.sqrt(8)
    risk = (frailty > 0.5) + 1.0 * (np.abs(strain) > 1)
    z = coin(random, 1.1 * risk - 0.9)
    return {f"x{j}": x[j] for j in range(8)} | {"z": z, "y": z + 1.5 * risk + random.normal(size=1200)}, 1


@situation("right", "Tied scores from two rare flags", **LOGISTIC, terms=[["frail", "smoker"]])
def tied_scores(random):
    frail, smoker = random.random((2, 1500)) < [[0.06], [0.12]]
    z = coin(random, 1.2 * frail + 0.6 * smoker - 0.5)
    return {"frail": frail, "smoker": smoker, "z": z, "y": 4 * frail + 3 * smoker + z + random.normal(size=1500)}, 1


@situation("clean", "40% of a confounder missing at random")
@situation("right", "40% of a confounder missing at random, weighting", **WEIGHTING)
@situation("right", "40% of a confounder missing at random, `impute`", **AIPW, missing="impute")
@situation(
    "flagged",
    "40% of a confounder missing at random, `indicator`",
    "remedies_disagree",
    "severity",
    missing="indicator",
)
def gaps_at_random(random):
    data = clinic(random, 2000)
    return data | {"severity": without(data["severity"], random.random(2000) < 0.4)}, -1


@situation("right", "Gaps in a curved confounder, where the effect is larger")
@situation("right", "Gaps in a curved confounder, `impute`", missing="impute", imputations=5)
def gaps_in_a_curve(random):
    dose, age = random.normal(size=(2, 2000))
    z = coin(random, 0.5 * dose + 0.5 * dose**2 - 0.7)
    y = z * (1 + age) + dose + 1.2 * dose**2 + random.normal(size=2000)
    return {"dose": without(dose, coin(random, age - 0.7)), "age": age, "z": z, "y": y}, 1


@situation("right", "30% of a confounding category missing")
def gaps_in_a_category(random):
    data, stage = clinic(random, 2000), random.integers(3, size=2000)
    z = coin(random, 0.9 * stage - 1)
    y = data["y"] + data["z"] - z + 1.5 * stage
    labels = [None if gap else "ABC"[code] for code, gap in zip(stage, random.random(2000) < 0.3, strict=True)]
    return data | {"stage": labels, "z": z, "y": y}, -1


@situation("clean", "A test that was not done guided nobody")
def unrecorded_was_unseen(random):
    level, age = random.normal(size=(2, 2000))
    done = random.random(2000) < 0.6
    z = coin(random, done * level - 0.3 * age)
    return {
        "level": without(level, ~done),
        "age": age,
        "z": z,
        "y": 1.5 * level + age + z + random.normal(size=2000),
    }, 1


@situation("clean", "A column that applies only to smokers")
def gaps_by_design(random):
    smoker, packs = random.random(2000) < 0.55, random.gamma(4, 0.5, 2000)
    z = coin(random, smoker * (0.8 * packs - 1.5))
    y = smoker * packs + z * (2 - smoker) + random.normal(size=2000)
    return {"smoker": smoker, "packs": without(packs, ~smoker), "z": z, "y": y}, 1.45


@situation("clean", "15 correlated confounders, each 6% missing")
@situation("right", "15 correlated confounders, each 6% missing, weighting", **WEIGHTING)
def many_small_gaps(random):
    x = 0.9 * random.normal(size=(15, 2500)) + 0.45 * random.normal(size=2500)
    z = coin(random, 0.13 * x.sum(axis=0))
    y = 0.6 * x.sum(axis=0) + z + random.normal(size=2500)
    return {f"x{j}": without(x[j], random.random(2500) < 0.06) for j in range(15)} | {"z": z, "y": y}, 1


@situation("flagged", "80% of a confounder missing at random", "remedies_disagree", "severity")
def mostly_gaps(random):
    data = clinic(random, 2000)
    return data | {"severity": without(data["severity"], random.random(2000) < 0.8)}, -1


@situation("flagged", "A confounder missing because of the outcome", "remedies_disagree", "severity")
def gaps_by_outcome(random):
    data = clinic(random, 3000)
    return data | {"severity": without(data["severity"], coin(random, 1.2 * data["y"] - 0.3))}, -1


@situation("right", "Outcomes lost by age, where the effect is larger")
def outcomes_lost_by_age(random):
    data = clinic(random, 2500)
    age = (data["age"] - 60) / 12
    return data | {"y": without(data["y"] + 1.5 * data["z"] * age, coin(random, 1.2 * age - 1.3))}, -1


@situation("flagged", "A small arm loses its worst outcomes", "many_outcomes_missing", "y")
def worst_outcomes_lost(random):
    data = clinic(random, 4000, -2.5)
    return data | {"y": without(data["y"], data["z"] & (data["y"] > np.quantile(data["y"][data["z"]], 0.85)))}, -1


@situation("flagged", "-99 for a missing confounder", "missing_value_code", "severity", **LOGISTIC)
def code_in_confounder(random):
    data = clinic(random)
    return data | {"severity": np.where(random.random(1200) < 0.04, -99, data["severity"].round(2))}, -1


@situation("flagged", "99 for a missing rating of 0 to 10", "missing_value_code", "y")
def code_in_outcome(random):
    data = clinic(random)
    rating = np.clip(np.round(5 + data["y"] + data["z"]), 0, 10)
    return data | {"y": np.where(random.random(1200) < 0.005 + 0.03 * data["z"], 99, rating)}, 0


@situation("flagged", "One outcome typed in the wrong unit", "influential_rows", "y")
def typing_error(random):
    data = clinic(random)
    return data | {"y": (70 + data["y"]) * np.where(np.arange(1200) == 7, 100, 1)}, -1


@situation("flagged", "A very skewed confounder", column="income", **LOGISTIC)
def skewed_confounder(random):
    data = clinic(random)
    data["income"] = np.exp(8 + 2.2 * data.pop("severity"))
    return data, -1


@situation("flagged", "60 branches given by number, AIPW", "category_as_number", "branch", **AIPW)
@situation("flagged", "60 branches given by number", "category_as_number", "branch")
def category_as_number(random):
    branch, age = random.integers(60, size=2000), random.normal(size=2000)
    quality = random.normal(size=60)[branch]
    z = coin(random, 0.7 * quality + 0.3 * age)
    return {"branch": 100 + 5 * branch, "age": age, "z": z, "y": quality + age + z + random.normal(size=2000)}, 1


@situation("flagged", "A row number, in a file that is nearly sorted by arm", "id_as_covariate", "row")
def id_as_covariate(random):
    data = clinic(random)
    return data | {"row": np.argsort(np.argsort(data["z"] + random.normal(0, 0.5, 1200)))}, -1


@situation("flagged", "The final value beside the change", "covariate_restates_outcome", "final")
def restated_outcome(random):
    data = clinic(random)
    before = random.normal(80, 10, 1200)
    return data | {"before": before.round(2), "final": (before + data["y"]).round(2)}, -1


@situation("flagged", "The outcome, measured again", "covariate_restates_outcome", "again", **AIPW)
def outcome_measured_again(random):
    data = clinic(random)
    return data | {"again": 10 * data["y"] + random.normal(0, 2, 1200)}, -1


@situation("right", "Five visits a patient, and no `cluster`", "repeated_units", "severity")
def repeated_units(random):
    data = {name: np.repeat(values, 5) for name, values in clinic(random, 300).items()}
    return data | {"pulse": random.normal(size=1500), "y": data["y"] + random.normal(0, 0.5, 1500)}, -1


@situation("flagged", "Deaths, with the treated followed for less long", "censored_outcome", "_follow_up_days")
def censored_event(random):
    data = clinic(random, 1500)
    lives, followed = (
        random.exponential(900 * np.exp(-0.3 * data["severity"])),
        random.uniform(0, 1500 - 600 * data["z"]),
    )
    return data | {"y": lives < followed, "_follow_up_days": np.minimum(lives, followed).round()}, 0


def three_columns_with_gaps():
    """For comparing with mice."""
    random = np.random.default_rng(3)
    data = clinic(random, 1500)
    stage = np.digitize(data["severity"] + random.normal(size=1500), [-0.5, 0.5])
    gaps = random.random((3, 1500)) < [expit(0.4 * data["y"] - 0.7), np.full(1500, 0.2), np.full(1500, 0.25)]
    labels = [None if gap else "ABC"[code] for code, gap in zip(stage, gaps[2], strict=True)]
    lacking = {"severity": without(data["severity"], gaps[0]), "age": without(data["age"], gaps[1]), "stage": labels}
    return pl.DataFrame(data | lacking, nan_to_null=True)
