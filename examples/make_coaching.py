"""Writes coaching.csv: invented students, some of whom took a course that adds 5 points to their final score."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS, EFFECT = 2_000, 5

random = np.random.default_rng(1)
age = random.integers(17, 30, ROWS)
prior = random.normal(60, 10, ROWS).round(1)
hours = random.gamma(4, 2.5, ROWS).round(1)
school = random.choice(["city", "town", "rural"], ROWS, p=[0.5, 0.3, 0.2])
# Weaker and keener students sign up more often, so a plain comparison is misleading.
log_odds = -0.6 - 0.07 * (prior - 60) + 0.06 * (hours - 10) + 0.5 * (school == "city")
coached = random.random(ROWS) < 1 / (1 + np.exp(-log_odds))
final = 8 + 0.8 * prior + 2.5 * np.sqrt(hours) - 0.2 * (age - 20) + 2 * (school == "city") + EFFECT * coached
final = (final + random.normal(0, 6, ROWS)).round(1)

columns = {
    "age": age,
    "prior_score": prior,
    "study_hours": hours,
    "school": school,
    "coached": coached * 1,
    "final_score": final,
}
pl.DataFrame(columns).write_csv(Path(__file__).with_name("coaching.csv"))
