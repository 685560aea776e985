"""What R's MatchIt 4.7.2 gives with method = "subclass".

The standard error and the bias reduction follow from its strata by Godfrey's equations 1.8 and 1.6.
"""

from dataclasses import dataclass

import pytest

from tests.support import data


@dataclass(frozen=True)
class Case:
    frame: object
    spec: dict
    # Estimate, standard error, z, p, percent bias reduction.
    figures: tuple
    n_treated: list
    n_control: list
    # Name, level, SMD before and after, variance ratio after, KS after.
    balance: tuple = ()

    def check(self, result):
        effect = result["effect"] | result["effect"]["textbook"]
        figures = (effect["estimate"], effect["se"], effect["z"], effect["p_value"], result["percent_bias_reduction"])
        assert figures == pytest.approx(self.figures, rel=1e-6, abs=0)
        assert [stratum["n_treated"] for stratum in result["strata"]] == self.n_treated
        assert [stratum["n_control"] for stratum in result["strata"]] == self.n_control
        fields = ("name", "level", "smd_before", "smd_after", "variance_ratio_after", "ks_after")
        for row, expected in zip(result["balance"]["covariates"], self.balance, strict=bool(self.balance)):
            assert tuple(row[field] for field in fields) == pytest.approx(expected, abs=1e-6)


CASES = {
    "nhefs_5": Case(
        data.nhefs,
        data.NHEFS | {"method": "logistic", "strata": 5},
        (3.2523728434, 0.49451583167, 6.5768831555, 4.8041199412e-11, 83.8133943255),
        [42, 59, 82, 92, 128],
        [271, 254, 231, 221, 186],
        (
            ("sex", None, -0.16026264, -0.02959003, None, 0.01474669),
            ("race", None, -0.1770508, -0.02664307, None, 0.00855398),
            ("age", None, 0.28198091, 0.05691561, 1.01481427, 0.04971895),
            ("education", "1", 0.05200083, -0.02206226, None, 0.00866569),
            ("education", "2", -0.11164429, -0.00723242, None, 0.00292136),
            ("education", "3", -0.04724037, -0.01869931, None, 0.00916257),
            ("education", "4", -0.02704307, 0.03630371, None, 0.00959236),
            ("education", "5", 0.16599364, 0.03369541, None, 0.01115725),
            ("smokeintensity", None, -0.21667463, -0.03454455, 1.36895029, 0.0815624),
            ("smokeyrs", None, 0.15891808, 0.02529388, 1.09789129, 0.03715448),
            ("exercise", "0", -0.12374379, -0.0238785, None, 0.00915741),
            ("exercise", "1", 0.0398354, 0.03512449, None, 0.01736996),
            ("exercise", "2", 0.05684998, -0.0168209, None, 0.00821255),
            ("active", "0", -0.07177366, -0.02946019, None, 0.01461295),
            ("active", "1", 0.02681474, 0.03681788, None, 0.01834775),
            ("active", "2", 0.07400116, -0.01242791, None, 0.0037348),
            ("wt71", None, 0.13321619, -0.00589544, 1.0745615, 0.03591798),
        ),
    ),
    "nhefs_10": Case(
        data.nhefs,
        data.NHEFS | {"method": "logistic", "strata": 10},
        (3.3617115541, 0.53032440903, 6.3389719517, 2.3130333814e-10, 93.9692987454),
        [12, 30, 21, 38, 41, 41, 45, 47, 54, 74],
        [145, 126, 136, 118, 116, 115, 112, 109, 103, 83],
    ),
    "lalonde_att_4": Case(
        data.lalonde,
        data.LALONDE | {"method": "logistic", "strata": 4},
        (854.2778022105, 833.7730314425, 1.0245927489, 0.30555538736, 90.3549241945),
        [46, 45, 47, 47],
        [365, 22, 28, 14],
        (
            ("age", None, -0.30944526, 0.11750656, 0.46523813, 0.2968634),
            ("educ", None, 0.05496466, -0.04348275, 0.5821658, 0.06080913),
            ("race", "black", 1.76154189, 0.20965248, None, 0.07622362),
            ("race", "hispan", -0.34984254, 0.07571161, None, 0.01790448),
            ("race", "white", -1.8818676, -0.31761173, None, 0.0941281),
            ("married", None, -0.82630927, -0.01687229, None, 0.00660818),
            ("nodegree", None, 0.24497023, 0.11268485, None, 0.05123023),
            ("re74", None, -0.72108381, -0.09457147, 0.96836198, 0.26443491),
            ("re75", None, -0.29026291, 0.01305136, 1.50475436, 0.14644682),
        ),
    ),
    "cattaneo_5": Case(
        data.cattaneo,
        data.CATTANEO | {"method": "logistic", "strata": 5},
        (-228.5688627563, 25.5153143066, -8.9581049251, 3.3030610437e-19, 94.6920008109),
        [49, 97, 150, 238, 330],
        [863, 843, 773, 698, 601],
    ),
}
