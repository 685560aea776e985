"""One classification tree (Godfrey 2021, section 3.2). A row's score is the treated share of its leaf."""

import numpy as np

from api_schemas.methods import Tree
from api_schemas.model_summary import Rule
from api_schemas.spec import Spec
from equipoise.arrays import Codes, Floats, divide, totals
from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.learners.shared import summarise
from equipoise.learners.trees import GrownTree, binned, find_cuts, grow, split_sizes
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

    cuts = find_cuts(sample.predictors.values, run)

    def grown_on(part: Sample, chosen: Tree) -> GrownTree:
        bins = binned(part.predictors.values, cuts)
        return grow(bins, part.response, part.weight, chosen, None, np.random.default_rng([spec.seed, 2]))

    def path(training: Sample, x: Floats, candidates: list[Tree]) -> list[Floats]:
        tree = grown_on(training, candidates[0])
        leaves = tree.leaves(binned(x, cuts))
        return [tree.shares(candidate.min_split or 2)[leaves] for candidate in candidates]

    grid = {"min_split": split_sizes(settings, min(rows, TUNING_ROWS))}
    tuned = tune(sample, spec, run, settings, grid, cross_validated(path, spec.seed))
    tree = grown_on(sample.subsample(GROWING_ROWS), tuned.settings)
    leaves = tree.leaves(binned(sample.predictors.values, cuts, run))
    shares = divide(totals(leaves, sample.weight * sample.response), totals(leaves, sample.weight))
    summary = summarise(spec.method, tuned, sample, tree.gains(2, len(cuts)))
    summary.rules = _rules(tree, cuts, leaves, shares, sample.predictors.terms)
    return Scores(shares[leaves], summary)


def _rules(tree: GrownTree, cuts: list[Floats], leaves: Codes, shares: Floats, terms: list[Term]) -> list[Rule]:
    """Of the largest leaves, by score."""
    sizes = np.bincount(leaves)
    rules = []
    for leaf in np.argsort(-sizes, kind="stable")[: min(MAX_RULES, np.count_nonzero(sizes))]:
        # Going up from the leaf, the first bound on each side of a column is the tightest.
        bounds: dict[tuple[int, bool], float] = {}
        node = leaf
        while node:
            parent = tree.parents[node]
            column = tree.column[parent]
            bounds.setdefault((column, tree.left[parent] != node), cuts[column][tree.last_left_bin[parent]])
            node = parent
        conditions = [_condition(terms[column], above, cut) for (column, above), cut in reversed(bounds.items())]
        rules.append(Rule(conditions=conditions, rows=sizes[leaf], score=shares[leaf]))
    return sorted(rules, key=lambda rule: rule.score)


def _condition(term: Term, above: bool, cut: float) -> str:
    if term.level is not None:
        return f"{term.name} {'=' if above else '!='} {term.level}"
    return f"{term.name} {'>' if above else '<='} {term.original(cut):.6g}"
