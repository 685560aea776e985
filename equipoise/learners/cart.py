"""One classification tree (Godfrey 2021, section 3.2). A row's score is the treated share of its leaf."""

import numpy as np

from api_schemas.methods import Tree
from api_schemas.model_summary import Rule
from api_schemas.spec import Spec
from equipoise.arrays import Codes, Floats, divide, totals
from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.learners.shared import summarise
from equipoise.learners.trees import GrownTree, grow, split_sizes, tree_input
from equipoise.learners.tuning import TUNING_ROWS, cross_validated, tune
from equipoise.run import Run
from equipoise.scores import Scores

# The tree's shape comes from at most so many rows, and its leaves' shares from all.
GROWING_ROWS = 100_000
MAX_RULES = 64


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    rows = min(len(sample), GROWING_ROWS)
    defaults = {"min_split": round(2 * rows**0.6), "min_leaf": max(5, round(rows**0.4))}
    settings = Tree(**defaults | spec.hyperparameters)

    def grown_on(part: Sample, chosen: Tree) -> GrownTree:
        return grow(tree_input(part.predictors.values), part.response, part.weight, chosen, None, spec.seed)

    def path(training: Sample, x: Floats, candidates: list[Tree]) -> list[Floats]:
        tree = grown_on(training, candidates[0])
        leaves = tree.leaves(tree_input(x))
        return [tree.shares(candidate.min_split or 2)[leaves] for candidate in candidates]

    grid = {"min_split": split_sizes(settings, min(rows, TUNING_ROWS))}
    tuned = tune(sample, spec, run, settings, grid, cross_validated(path, spec.seed))
    tree = grown_on(sample.subsample(GROWING_ROWS), tuned.settings)
    leaves = tree.leaves(tree_input(sample.predictors.values))
    shares = divide(totals(leaves, sample.weight * sample.response), totals(leaves, sample.weight))
    summary = summarise(spec.method, tuned, sample, tree.gains(2))
    summary.rules = _rules(tree, leaves, shares, sample.predictors.terms)
    return Scores(shares[leaves], summary)


def _rules(tree: GrownTree, leaves: Codes, shares: Floats, terms: list[Term]) -> list[Rule]:
    """Of the largest leaves, by score."""
    sizes = np.bincount(leaves)
    rules = []
    for leaf in np.argsort(-sizes, kind="stable")[: min(MAX_RULES, np.count_nonzero(sizes))]:
        # Going up from the leaf, the first bound on each side of a column is the tightest.
        bounds: dict[tuple[int, bool], float] = {}
        node = leaf
        while node:
            parent = tree.parents[node]
            side = (tree.nodes.feature[parent], tree.nodes.children_right[parent] == node)
            bounds.setdefault(side, tree.nodes.threshold[parent])
            node = parent
        conditions = [_condition(terms[column], above, cut) for (column, above), cut in reversed(bounds.items())]
        rules.append(Rule(conditions=conditions, rows=sizes[leaf], score=shares[leaf]))
    return sorted(rules, key=lambda rule: rule.score)


def _condition(term: Term, above: bool, cut: float) -> str:
    if term.level is not None:
        return f"{term.name} {'=' if above else '!='} {term.level}"
    return f"{term.name} {'>' if above else '<='} {term.original(cut):.6g}"
