"""From covariates to propensity scores: a module for each learner, and the tuner."""
