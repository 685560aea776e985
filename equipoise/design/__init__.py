"""From propensity scores to a design: weights, sets, and the rows left out. Nothing here sees an outcome."""
