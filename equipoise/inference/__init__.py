"""From influence values to standard errors, intervals and tests."""
