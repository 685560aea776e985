"""The empirical constants of `auto`.

None follows from theory. They were chosen on the published and development designs in `benchmarks/designs`;
run `benchmarks/ablation.py` and `benchmarks/accuracy.py` after changing one.
"""

# Cross-fitting.
FOLDS, FOLDS_IF_LARGE, LARGE_ROWS = 5, 3, 20_000
# An outcome's split is repeated until it moves an effect by about so many standard errors,
SPLIT_NOISE = 0.2
# but at most so often, and for so many rows in all.
MAX_REPEATS, REPEAT_ROWS = 8, 4_000
# A costly member is tried on so many folds, where it must gain a standard error and so many rows' loss.
TRIAL_FOLDS, LEAST_TRIAL_GAIN = 2, 1.5
# A dense member's error is taken to exceed its variance by this share.
SHRINKAGE_ERROR = 0.5
# Rows on which the folds' models are compared.
PROBE_ROWS = 1_000
# Rows that a model learns from, and that its terms are chosen on. More would cost time and gain little.
TRAINING_ROWS, SEARCH_ROWS = 150_000, 25_000
# The largest in-sample optimism allowed in a score: 1 - in-sample loss / held-out loss.
MAX_OPTIMISM = 0.08

# A column is heavy-tailed past a + b / sqrt(rows) in absolute skewness, or in kurtosis.
SKEWNESS_LIMIT, KURTOSIS_LIMIT = (0.6, 7), (5, 15)
# A log link needs so many outcomes above 0.
LEAST_POSITIVE = 30

# Ridge regression. At first, a group of terms is expected to explain 1 / this of the noise's variance.
NOISE_TO_GROUP_VARIANCE = 3
FIRST_EVIDENCE_UPDATES, LATER_EVIDENCE_UPDATES, NEWTON_STEPS, NEWTON_HALVINGS = 8, 2, 15, 12
# Newton's method ends once a step's weighted sum of squares is under this.
NEGLIGIBLE_STEP = 3
# Under separation the evidence would lift the penalty altogether. This is a prior SD of 2 on a logit or log scale.
LEAST_PENALTY = 0.25
# A row's variance counts as at least this share of the response's, which damps steps near 0 and 1.
VARIANCE_FLOOR = 0.02

# A main effect has a penalty of its own past this squared t, if among the best 100 and the best rows / 10.
CLEAR_T_SQUARED, MAX_CLEAR, ROWS_PER_CLEAR = 4, 100, 10
# The leading columns that get squares and products, products with the treatment, and splines.
LEADING_COLUMNS, MODIFIER_COLUMNS, SPLINE_COLUMNS = 12, 30, 6
# Those that get squares and products in the `quadratic` member.
QUADRATIC_COLUMNS = 30
# A spline is so many Gaussian bumps on each side of the mean, as wide as they are apart, in standard deviations.
BUMPS_PER_SIDE, BUMP_WIDTH = 5, 0.6

# The search for terms.
MAX_DEGREE, MAX_ROUNDS, NEW_PER_ROUND = 3, 8, 30
MAX_PARENTS, MAX_COLUMNS, PROMISING_COLUMNS, PAIRED_STEPS = 22, 24, 4, 4
MAX_PRODUCTS, ROWS_PER_PRODUCT = 100, 12
ROWS_PER_KNOT, LEAST_KNOTS, COARSE_KNOTS = 8, 8, 32
# A term costs TERM_COST + 2 log(min(columns, MAX_RIVALS)) (RIVAL_BASE + RIVAL_PER_DEGREE degree), and a knot
# KNOT_COST more, in units of the noise's variance.
TERM_COST, MAX_RIVALS, RIVAL_BASE, RIVAL_PER_DEGREE, KNOT_COST = 2, 100, 0.4, 0.6, 4.0
# Its cost is multiplied by this share of the noise where it acts, over the noise everywhere, if that is over 1.
LOCAL_NOISE_SHARE = 0.6
# A scan proposes a term whose gain is this share of its cost. A single factor's gain counts several times.
PROPOSAL_SHARE, SINGLE_FACTOR_CREDIT = 0.5, 4
# The search ends when a round gains less than this in deviance.
LEAST_ROUND_GAIN = 3

# The network has so many hinges, of the leading columns. A search follows its longest directions.
HINGES, NETWORK_COLUMNS, MAIN_DIRECTIONS = 32, 64, 12
NETWORK_STEPS, BATCH_ROWS, LEARNING_RATE = 60, 5_000, 0.1
# Its weight decay is one of these times columns^PENALTY_GROWTH. An outcome's is lighter, as shrinking leaves bias.
OUTCOME_PENALTY, SCORE_PENALTY, PENALTY_GROWTH = 0.042, 0.06, 0.7
