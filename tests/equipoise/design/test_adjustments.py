"""Each adjustment against a plain, slow solution."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import logit

from equipoise import EquipoiseError, estimate
from equipoise.design.full_matching import optimal_sets
from tests.support.data import QUESTION, linear, mixed

PROVIDED = {"treatment": "z", "outcome": "y", "covariates": ["x1"], "method": "provided", "score_column": "e"}


def scored(n=120, seed=0, decimals=12):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.05, 0.8, n).round(decimals)
    return linear(n, seed).with_columns(e=scores, z=1 * (random.random(n) < scores))


def least_edge_cover(treated, control):
    """Everyone's cheapest edge, less the best savings from pairing rows up."""
    distance = np.abs(treated[:, None] - control)
    cheapest = distance.min(axis=1), distance.min(axis=0)
    savings = np.minimum(distance - cheapest[0][:, None] - cheapest[1], 0)
    return cheapest[0].sum() + cheapest[1].sum() + savings[linear_sum_assignment(savings)].sum()


ARM = st.lists(st.integers(0, 12).map(lambda k: k / 12) | st.floats(0, 1), min_size=1, max_size=14)


@given(ARM, ARM, st.randoms(use_true_random=False))
def test_full_matching_is_optimal_also_with_ties(treated, control, random):
    rows = [(score, True) for score in treated] + [(score, False) for score in control]
    random.shuffle(rows)
    scores, arms = map(np.array, zip(*sorted(rows, key=lambda row: row[0]), strict=True))
    sets, distance = optimal_sets(scores, arms, np.zeros(len(rows), np.intp))
    assert distance == pytest.approx(least_edge_cover(np.array(treated), np.array(control)), abs=1e-12)
    assert set(sets[arms]) == set(sets[~arms]) == set(range(sets.max() + 1))
    assert all(len(set(sets[scores == score])) == 1 for score in scores)


@pytest.mark.parametrize("seed", range(5))
def test_full_matchings_sets_have_the_distance_that_it_reports(seed):
    frame = scored(300, seed).with_columns(site=np.arange(300) % 3)
    result = estimate(frame, **PROVIDED, adjustment="full_matching", exact=["site"])
    total = 0
    for _, members in result.table().hstack(frame.select("site")).group_by("set"):
        treated, control = (members.filter(treated=arm)["score"].to_numpy() for arm in (1, 0))
        assert min(len(treated), len(control)) == 1 == members["site"].n_unique()
        total += np.abs(treated[:, None] - control).sum()
    least = sum(
        least_edge_cover(*(part.filter(z=z)["e"].to_numpy() for z in (1, 0))) for _, part in frame.group_by("site")
    )
    assert total == pytest.approx(least) == result.design.total_distance


@pytest.mark.parametrize("estimand", ["ate", "att", "atc"])
@pytest.mark.parametrize(("ratio", "caliper", "decimals"), [(1, None, 12), (3, None, 2), (2, 0.03, 12), (4, 0.1, 2)])
def test_matching_with_replacement_against_all_pairs(estimand, ratio, caliper, decimals):
    frame = scored(decimals=decimals).with_columns(site=np.arange(120) % 2)
    options = {"estimand": estimand, "ratio": ratio, "caliper": caliper, "exact": ["site"]}
    result = estimate(frame, **PROVIDED, adjustment="nearest_matching", **options)
    e, z, y, site = (frame[name].to_numpy() for name in ("e", "z", "y", "site"))
    width = (caliper or np.inf) * logit(e).std(ddof=1)
    pairs, effects = [], []
    for row in np.flatnonzero({"ate": z >= 0, "att": z == 1, "atc": z == 0}[estimand]):
        pool = np.flatnonzero((z != z[row]) & (site == site[row]) & (np.abs(logit(e) - logit(e[row])) <= width))
        if pool.size:
            gaps = np.abs(e[pool] - e[row]).round(13)
            matches = pool[gaps <= np.sort(gaps)[:ratio][-1]]
            pairs += [(row + 1, match + 1) for match in matches]
            effects.append((y[row] - y[matches].mean()) * (2 * z[row] - 1))
    assert result.table("pairs").select("row", "match").rows() == pairs
    assert result.effect.estimate == pytest.approx(np.mean(effects))
    assert result.sensitivity.rosenbaum is None


@pytest.mark.parametrize(("ratio", "caliper"), [(1, None), (2, None), (2, 0.05)])
def test_matching_without_replacement_against_a_greedy_loop(ratio, caliper):
    frame = scored()
    options = {"estimand": "att", "replace": False, "ratio": ratio, "caliper": caliper}
    result = estimate(frame, **PROVIDED, adjustment="nearest_matching", **options)
    e, z, y = (frame[name].to_numpy() for name in ("e", "z", "y"))
    free, taken = set(np.flatnonzero(z == 0)), {}
    for row in sorted(np.flatnonzero(z), key=lambda row: -e[row]) * ratio:
        near = [
            other for other in free if abs(logit(e[other]) - logit(e[row])) <= (caliper or 99) * logit(e).std(ddof=1)
        ]
        if near:
            taken.setdefault(row, []).append(min(near, key=lambda other: abs(e[other] - e[row])))
            free.remove(taken[row][-1])
    differences = np.array([y[row] - y[matches].mean() for row, matches in taken.items()])
    assert result.effect.estimate == pytest.approx(differences.mean())
    assert result.effect.textbook.se == pytest.approx(differences.std(ddof=1) / np.sqrt(len(differences)))
    assert (result.sample.population_change is not None) == (len(taken) < z.sum())


def test_tied_controls_are_not_chosen_by_their_outcome():
    rows = np.arange(4000)
    frame = pl.DataFrame({"z": 1 * (rows < 1000), "y": rows % 2, "x1": rows // 2 % 2, "e": 0.25})
    effect = estimate(frame, **PROVIDED, adjustment="nearest_matching", estimand="att", replace=False).effect
    assert abs(effect.estimate) < 0.05


@pytest.mark.parametrize("seed", range(12))
def test_strata_hold_every_row_whatever_the_scores(seed):
    random = np.random.default_rng(seed)
    frame = scored(60, seed).with_columns(e=random.choice(np.linspace(0, 1, random.integers(1, 9)), 60))
    result = estimate(
        frame, **PROVIDED, strata=int(random.choice([2, 5, 40, 5000])), estimand=["ate", "att", "atc"][seed % 3]
    )
    assert sum(stratum.n_treated + stratum.n_control for stratum in result.strata) == 60
    assert min(min(stratum.n_treated, stratum.n_control) for stratum in result.strata) >= 2
    assert all(low.score_max < high.score_min for low, high in zip(result.strata, result.strata[1:], strict=False))
    assert result.design.strata_used == len(result.strata)


def test_short_strata_join_the_next_and_a_short_top_one_the_one_below():
    z = np.ravel([[0, 0, 0, 0], [0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 1, 0]])
    frame = linear(16).with_columns(z=pl.Series(z), e=np.linspace(0.1, 0.9, 16))
    assert estimate(frame, **PROVIDED, strata=4).table()["set"].to_list() == [1] * 8 + [2] * 8


def test_exact_strata_keep_groups_apart_and_say_who_is_left_out():
    frame = mixed().with_columns(
        site=pl.when((pl.int_range(400) < 30) & (pl.col("z") == 0)).then(pl.lit("west")).otherwise("site")
    )
    result = estimate(frame, **QUESTION, method="logistic", exact=["site"])
    rows = result.table().hstack(frame.select("site"))
    assert rows.group_by("set").agg(pl.n_unique("site"))["site"].max() == 1
    assert rows.filter(site="west")["excluded"].unique().to_list() == ["no_exact_match"]
    assert result.sample.population_change.share_left_out == pytest.approx((frame["site"] == "west").mean())


@pytest.mark.parametrize(
    ("adjustment", "estimand"), [("entropy_balancing", e) for e in ("ate", "att", "atc")] + [("weighting", "ato")]
)
def test_exact_balance_of_means(adjustment, estimand):
    """Overlap weights from a logistic score have this property too (Li, Morgan and Zaslavsky 2018)."""
    result = estimate(
        mixed(), **QUESTION, method="logistic", adjustment=adjustment, estimand=estimand, sample_weight="weight"
    )
    assert max(abs(row.smd_after) for row in result.balance.covariates) < 1e-6


def test_entropy_balancing_names_what_it_cannot_balance():
    frame = linear().with_columns(x2=pl.col("x2") + 50 * pl.col("z") * (pl.col("x1") > 0))
    with pytest.raises(EquipoiseError, match="'x2' is furthest"):
        estimate(frame, **QUESTION, method="logistic", adjustment="entropy_balancing", estimand="att")


def test_crumps_rule_keeps_the_rows_of_least_variance():
    scores = np.random.default_rng(0).beta(0.7, 0.7, 2000)
    frame = linear(2000).with_columns(e=scores)
    low, high = estimate(frame, **PROVIDED, trim="crump").design.trim_bounds

    def variance(bound):
        kept = scores[(scores >= bound) & (scores <= 1 - bound)]
        return np.sum(1 / (kept * (1 - kept))) / len(kept) ** 2

    assert low == pytest.approx(1 - high)
    assert variance(low) <= min(map(variance, np.linspace(0.001, 0.3, 600))) * (1 + 1e-9)


def test_common_support_and_bounds():
    frame = scored()
    low = max(frame.filter(z=z)["e"].min() for z in (0, 1))
    high = min(frame.filter(z=z)["e"].max() for z in (0, 1))
    assert (
        estimate(frame, **PROVIDED, trim="common_support").sample.rows_analysed
        == frame["e"].is_between(low, high).sum()
    )
    with pytest.raises(EquipoiseError, match="Trimming leaves 0 treated"):
        estimate(frame, **PROVIDED, trim=[0.9, 1])


def test_weighting_counts_clipped_scores():
    frame = scored().with_columns(e=pl.when(pl.int_range(120) < 2).then(1.0 - pl.col("z")).otherwise("e"))
    result = estimate(frame, **PROVIDED, adjustment="weighting")
    assert (result.overlap.scores_clipped, result.verdict.level) == (2, "unreliable")
