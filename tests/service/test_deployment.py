"""The compose file and the wheel."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.data import QUESTION, linear
from tests.support.servers import EQUIPOISE, Api, free_port, program

ROOT = Path(__file__).parents[2]
SECRETS = {"REDIS_PASSWORD": "r3dis", "POSTGRES_PASSWORD": "p0stgres", "EQUIPOISE_API_KEYS": "ann:k3y"}
LOGISTIC = QUESTION | {"method": "logistic"}


def compose(secrets):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=secrets, capture_output=True, text=True)


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_has_no_default_secret(secret):
    done = compose({name: value for name, value in SECRETS.items() if name != secret})
    assert done.returncode and secret in done.stderr


def test_the_commands_of_the_compose_file_run_a_job(site):
    """As processes, with only the addresses changed."""
    services = json.loads(compose(SECRETS).stdout)["services"]
    assert {name for name, service in services.items() if service.get("ports")} == {"api"}
    site.redis(services["redis"]["command"][1:], SECRETS["REDIS_PASSWORD"])
    site.postgres()
    port = free_port()
    addresses = {"0.0.0.0": "127.0.0.1", "8000": str(port)}
    for host, setting in (("redis:6379", "BROKER"), ("postgres:5432", "DATABASE")):
        addresses[host] = re.search(r"127\.0\.0\.1:\d+", site.environment[f"EQUIPOISE_{setting}_URL"])[0]

    def local(text):
        return re.sub(
            "^equipoise$",
            EQUIPOISE,
            re.sub("|".join(map(re.escape, addresses)), lambda found: addresses[found[0]], text),
        )

    def launch(name):
        settings = {
            key.removeprefix("EQUIPOISE_"): local(value) for key, value in services[name]["environment"].items()
        }
        return list(map(local, services[name]["command"])), settings

    command, settings = launch("worker")
    site.worker(command, **settings)
    command, settings = launch("api")
    api = site.run(Api(command, site.log(), port, "k3y", env=site.configure(**settings).environment)).ready()
    assert api.result(LOGISTIC, linear())["effect"]["estimate"] == pytest.approx(1, abs=0.3)

    health_check = json.loads(re.search(r'CMD (\["python".*)', (ROOT / "Dockerfile").read_text())[1])
    subprocess.run([sys.executable, *map(local, health_check[1:])], check=True, env={})


def test_the_wheel_has_every_file_of_the_packages(tmp_path):
    subprocess.run([Path(EQUIPOISE).with_name("uv"), "build", "--quiet", "--wheel", "-o", tmp_path, ROOT], check=True)
    shipped = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = [
        path
        for package in ("api_schemas", "equipoise", "service", "storage", "worker")
        for path in (ROOT / package).rglob("*")
    ]
    assert {
        str(path.relative_to(ROOT)) for path in files if path.is_file() and "__pycache__" not in path.parts
    } <= shipped
