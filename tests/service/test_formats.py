"""One table of awkward columns gives its data frame's own result, in every format and by every way in."""

import json
import lzma
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from equipoise import estimate
from tests.support.files import statistical, workbook, written, zipped
from tests.support.servers import EQUIPOISE

ROOT = Path(__file__).parents[2]
SPEC = {
    "treatment": "arm",
    "treated_value": "new",
    "outcome": "y",
    "covariates": ["region", "clinic", "dose", "ticked", "band", "signup", "zip", "score", "icd"],
    "categorical": ["clinic", "icd"],
    "cluster": "id",
    "method": "logistic",
    "adjustment": "weighting",
}


def awkward(seed, rows=500):
    random = np.random.default_rng(seed)

    def drawn(*values):
        return random.choice(np.array(values, object), rows)

    frame = pd.DataFrame(
        {
            "region": drawn("NA", "EMEA", "APAC", None),
            "clinic": pd.Categorical(drawn(3, 10, 200).astype(int)),
            "dose": random.integers(1_001, 9_999, rows) / 1_000,
            "ticked": drawn("1", "2", "1,2", "2,3"),
            "band": drawn("<=20", "20-50", ">50"),
            "signup": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "zip": drawn("007", "07", "7"),
            "score": np.where(random.random(rows) < 0.1, np.nan, random.integers(-40, 40, rows) / 8).astype("float32"),
            "icd": drawn("250.1", "250.10", "250.2"),
            "id": drawn(*(str(10**18 + number) for number in range(120))),
            "unused": [str(uuid.UUID(int=number)) for number in range(rows)],
        }
    )
    risk = (frame.region == "NA") + frame.dose / 5 + (frame.icd == "250.10") - 1.5
    treated = random.logistic(size=rows) < risk
    return frame.assign(arm=np.where(treated, "new", "old"), y=(risk + random.normal(size=rows)).round(6))


def plain(frame):
    """For formats with no categories."""
    return frame.astype({"clinic": int})


def as_workbook(frame):
    return workbook(data=[list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()])


# Text cannot say that NA is a region, so there an option does.
TEXT = {"na_values": ""}
FORMATS = {
    "CSV": (lambda frame: frame.to_csv().encode(), TEXT),
    "UTF-16 with semicolons": (
        lambda frame: frame.to_csv(sep=";", date_format="%d.%m.%Y").encode("utf-16"),
        TEXT | {"decimal": "."},
    ),
    "zipped CSV": (lambda frame: zipped({"a.tsv": frame.to_csv(sep="\t", index=False)}), TEXT),
    "Parquet": (lambda frame: written(frame.to_parquet), {}),
    "Feather": (lambda frame: written(frame.to_feather), {}),
    "JSON": (lambda frame: frame.to_json(date_format="iso").encode(), {}),
    "JSON Lines": (
        lambda frame: lzma.compress(frame.to_json(orient="records", lines=True, date_format="iso").encode()),
        {},
    ),
    "Excel": (as_workbook, {}),
    "Stata": (lambda frame: written(frame.to_stata), {}),
    "SPSS": (lambda frame: statistical("sav", plain(frame)), {}),
    "SAS": (lambda frame: statistical("xport", plain(frame)), {}),
}


def figures(result):
    levels = {(row["name"], row["level"]) for row in result["balance"]["covariates"]}
    numbers = [result["effect"]["estimate"], result["effect"]["se"], result["sample"]["clusters"]]
    return levels, result["verdict"]["level"], numbers


def figures_of_frame(frame):
    levels, verdict, numbers = figures(estimate(frame, **SPEC).model_dump())
    return levels, verdict, pytest.approx(numbers, abs=1e-9)


def by_command(command, folder, data, spec, options=()):
    (folder / "file").write_bytes(data)
    (folder / "spec").write_text(json.dumps(spec))
    arguments = [*command, "estimate", folder / "file", "--spec", folder / "spec", "--json", *options]
    return json.loads(subprocess.check_output(arguments, cwd=folder))


@pytest.mark.filterwarnings("ignore::pandas.errors.ValueLabelTypeMismatch")
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_data_frames_result(name, embedded, tmp_path):
    write, options = FORMATS[name]
    for seed in range(3):
        frame = awkward(seed)
        expected = figures_of_frame(frame)
        assert figures(embedded.submit(SPEC, write(frame), params=options).json()["result"]) == expected
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    assert figures(by_command([EQUIPOISE], tmp_path, write(frame), SPEC, flags)) == expected


def test_a_result_repeats_the_notes_on_the_columns_that_it_uses(embedded):
    frame = awkward(0).assign(unused="N/A")
    dataset = embedded.http.post("/v1/datasets", content=frame.to_csv().encode("utf-16")).json()
    assert [(note["code"], note["column"]) for note in dataset["notes"]] == [
        ("encoding", None),
        ("gap_tokens", "region"),
        ("gap_tokens", "unused"),
    ]
    spec = SPEC | {"dataset_id": dataset["id"], "covariates": ["REGION"], "categorical": []}
    (member,) = embedded.result(spec | {"analyses": [{}]}, route="comparisons")["members"]
    for result in (embedded.result(spec), member):
        assert [note["code"] for note in result["notes"]] == ["encoding", "gap_tokens", "columns_matched"]
        assert f"'NA' in {(frame.region == 'NA').sum()} rows" in result["notes"][1]["message"]


def test_files_are_read_without_the_test_tools(tmp_path):
    uv, install = Path(EQUIPOISE).with_name("uv"), tmp_path / "install"
    subprocess.run([uv, "venv", "--quiet", "--python", Path(EQUIPOISE).with_name("python"), install], check=True)
    pinned = ["--constraint", ROOT / "constraints.txt", "--editable", ROOT]
    subprocess.run([uv, "pip", "install", "--quiet", "--python", install, *pinned], check=True)
    places = ["東京", "大阪", "京都", "北海道", "沖縄", "福岡", "愛知", "広島", "宮城", "新潟"]
    frame = awkward(0).assign(region=places * 50)
    expected = figures_of_frame(frame)
    for data in (frame.to_csv().encode("shift_jis"), as_workbook(frame), statistical("sav", plain(frame))):
        assert figures(by_command([install / "bin/equipoise"], tmp_path, data, SPEC)) == expected
