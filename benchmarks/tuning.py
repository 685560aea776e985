"""Whether tuning for balance beats no tuning, for each learner: python -m benchmarks.tuning"""

import multiprocessing

import numpy as np

from api_schemas.methods import TUNABLE
from benchmarks.accuracy import answer_draw, rmse
from benchmarks.designs import HELD_OUT
from benchmarks.pages import table

DRAWS, BB_DRAWS = 12, 50


def tuned_and_not(case: str, number: int, method: str) -> list[dict[str, object]]:
    return [answer_draw(case, number, {"method": method, "tuning": tuning}) for tuning in ("balance", "none")]


if __name__ == "__main__":
    rows = []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for method in sorted(TUNABLE):
            ratios = {}
            for case, draws in ({"Keller BB": BB_DRAWS} | dict.fromkeys(HELD_OUT, DRAWS)).items():
                pairs = pool.starmap(tuned_and_not, [(case, number, method) for number in range(draws)], 1)
                tuned, untuned = (rmse(list(answers)) for answers in zip(*pairs, strict=True))
                ratios[case] = tuned / untuned
            on_bb, others = ratios.pop("Keller BB"), np.array(list(ratios.values()))
            spread = f"{others.min():.2f} to {others.max():.2f}"
            rows.append([f"`{method}`", f"{on_bb:.2f}", f"{np.exp(np.log(others).mean()):.2f}", spread])
            print(*rows[-1], flush=True)
    print(table(["Method", "Keller BB", "Held-out designs", "Their range"], rows))
