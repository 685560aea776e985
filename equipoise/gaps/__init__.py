"""Gaps in covariates and outcomes: complete rows with weights, fills, and multiple imputation."""
