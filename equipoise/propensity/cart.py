"""One classification tree (Godfrey 2021, section 3.2). A row's score is the treated share of its leaf."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from api_schemas.hyperparameters import Tree
from api_schemas.model_summary import Rule
from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.weighted import divide, totals
from equipoise.propensity.importances import summarise
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.pruning import pruned_to, split_sizes
from equipoise.propensity.tuning import TUNING_ROWS, along, tune
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

# The tree's shape comes from at most so many rows, and its leaves' shares from all.
GROWING_ROWS = 100_000
MAX_RULES = 64


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Splits by the Gini index, which on a 0/1 response is twice the squared error (Breiman and others 1984)."""
    rows = min(len(sample), GROWING_ROWS)
    defaults = {"min_split": round(2 * rows**0.6), "min_leaf": max(5, round(rows**0.4))}
    settings = Tree(**defaults | dict(options.hyperparameters))

    def grown_on(part: Sample, chosen: Tree) -> Any:
        sizes = {
            "min_samples_split": chosen.min_split,
            "min_samples_leaf": chosen.min_leaf,
            "max_depth": chosen.max_depth,
        }
        return DecisionTreeRegressor(**sizes, random_state=options.seed).fit(
            part.predictors.values, part.treatment, part.weight
        )

    def path(training: Sample, x: Floats, candidates: list[Tree]) -> list[Floats]:
        """One tree, grown for the finest candidate and pruned to each."""
        model = grown_on(training, candidates[0])
        tree, leaves = model.tree_, model.apply(x)
        stops = (pruned_to(candidate.min_split or 2, _parents(tree), tree.n_node_samples) for candidate in candidates)
        return [tree.value.ravel()[nodes[leaves]] for nodes in stops]

    grid = {"min_split": split_sizes(settings, min(rows, TUNING_ROWS))}
    tuned = tune(sample, options, threads, stages, settings, grid, along(path, options))
    model = grown_on(sample.subsample(GROWING_ROWS), tuned.settings)
    leaves = model.apply(sample.predictors.values)
    shares = divide(totals(leaves, sample.weight * sample.treatment), totals(leaves, sample.weight))
    summary = summarise(options.method, tuned, sample, model.feature_importances_)
    summary.rules = _rules(model.tree_, leaves, shares, sample.predictors.terms)
    return Scores(shares[leaves], summary)


def _parents(tree: Any) -> Codes:
    """The root is its own."""
    parents, inner = np.zeros(tree.node_count, np.intp), np.flatnonzero(tree.children_left > 0)
    parents[tree.children_left[inner]] = parents[tree.children_right[inner]] = inner
    return parents


def _rules(tree: Any, leaves: Codes, shares: Floats, terms: list[Term]) -> list[Rule]:
    """Of the largest leaves, by score."""
    sizes, parents, rules = np.bincount(leaves), _parents(tree), []
    for leaf in np.argsort(-sizes, kind="stable")[: min(MAX_RULES, np.count_nonzero(sizes))]:
        # Going up from the leaf, the first bound on each side of a column is the tightest.
        bounds: dict[tuple[int, bool], Floats] = {}
        node = leaf
        while node:
            parent = parents[node]
            bounds.setdefault((tree.feature[parent], tree.children_right[parent] == node), tree.threshold[parent])
            node = parent
        conditions = [_condition(terms[column], above, cut) for (column, above), cut in reversed(bounds.items())]
        rules.append(Rule(conditions=conditions, rows=sizes[leaf], score=shares[leaf]))
    return sorted(rules, key=lambda rule: rule.score)


def _condition(term: Term, above: bool, cut: Floats) -> str:
    if term.level is not None:
        return f"{term.name} {'=' if above else '!='} {term.level}"
    return f"{term.name} {'>' if above else '<='} {term.unstandardised(cut):.6g}"
