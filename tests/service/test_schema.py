"""Generated requests find no 500, and no answer off the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.data import QUESTION, mixed

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis(site):
    api = site.api(workers=1, max_simulation_fits=40, max_simulation_rows=50_000).ready()
    job = api.submit(QUESTION | {"method": "cart", "subgroups": ["site"]}, mixed()).json()
    # With real ids, so that the routes of a finished job are reached.
    (site.folder / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-method = "GET"\nparameters = {{ "path.job_id" = "{job["id"]}" }}\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing", "--generation-database", "none"]
    command += [
        "--exclude-method",
        "DELETE",
        "--exclude-path",
        "/readyz",
        "--suppress-health-check",
        "all",
        "--no-shrink",
    ]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert "request_failed" not in api.log.read_text() and "operation_failed" not in api.log.read_text()
