"""It starts where operators put it, or says how to mend that. Either way, stored data are safe."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, select

from api_schemas.job import Job
from service.request_tasks import parse_request
from storage.settings import Settings
from tests.support.data import QUESTION, linear
from tests.support.servers import EQUIPOISE, program
from worker.child import Context

LOGISTIC = QUESTION | {"method": "logistic"}
ROOT = Path(__file__).parents[2]
FORMAT_1 = Path(__file__).with_name("format_1")


def stored_files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*.parquet"))


def require_first_format_whole(api):
    """It holds one ended job of each kind, and one that was still queued."""
    jobs = [Job.model_validate(api.job(job["id"], wait=60)) for job in api.http.get("/v1/jobs").json()["items"][::-1]]
    assert [(job.kind, job.status) for job in jobs] == [
        (kind, "succeeded") for kind in ("analysis", "comparison", "simulation", "analysis")
    ]
    assert jobs[3].result.effect.estimate == pytest.approx(jobs[0].result.effect.estimate)
    assert len({api.http.get(f"/v1/jobs/{job.id}/rows").text.count("\n") for job in (jobs[0], jobs[3])}) == 1
    assert all("<svg" in api.http.get(f"/v1/jobs/{job.id}/report").text for job in jobs[:3])
    for table, lines in (("data", 61), ("effects", 2)):
        assert api.http.get(f"/v1/jobs/{jobs[0].id}/{table}").text.count("\n") == lines
    assert api.http.get(f"/v1/datasets/{jobs[0].dataset_id}").json()["rows"] == 60
    assert "\nequipoise_job_seconds_count 4.0" in api.http.get("/metrics").text


def test_a_folder_of_the_first_format_opens_whole_and_only_with_its_own_database(site):
    data = shutil.copytree(FORMAT_1, site.folder / "data")
    other = f"sqlite:///{site.folder}/other.db"
    assert "knows of none" in site.refusal(database_url=other)
    assert "not be mounted" in site.refusal(files_url=site.folder / "empty")
    assert not (site.folder / "empty").exists()
    with closing(sqlite3.connect(data / "equipoise.db")) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [("1",)]

    api = site.api(workers=1).ready()
    require_first_format_whole(api)
    api.kill()
    files = stored_files(data)
    assert "belongs to installation" in site.refusal(database_url=other)

    subprocess.run([EQUIPOISE, "adopt-files"], env=site.environment | {"EQUIPOISE_DATABASE_URL": other}, check=True)
    api = site.api(workers=1, database_url=other, orphan_days=1e-9).ready()
    assert "orphans_kept_for_good" in api.log.read_text()
    assert "adopt-files" in site.refusal()
    assert stored_files(data) == files


def test_a_request_has_the_digest_that_the_first_format_stored_for_it():
    """Or a retry with its Idempotency-Key would be refused after an upgrade."""
    with closing(sqlite3.connect(f"file:{FORMAT_1}/equipoise.db?immutable=1", uri=True)) as database:
        stored = database.execute("SELECT kind, spec FROM jobs WHERE spec IS NOT NULL").fetchall()
    for kind, spec in stored:
        for sent in (spec, spec.replace('"missing":"indicator",', "")):
            assert json.loads(parse_request(Context(Settings(), None, None), kind, sent, ""))["identity"] == spec
    assert len(stored) == 4


def test_a_postgresql_of_the_first_format_opens_whole(site):
    data = shutil.copytree(FORMAT_1, site.folder / "data")
    site.postgres()
    old = create_engine(f"sqlite:///{data}/equipoise.db")
    new = create_engine(site.environment["EQUIPOISE_DATABASE_URL"].replace(":", "+psycopg:", 1))
    config, tables = Config(), MetaData()
    config.set_main_option("script_location", str(ROOT / "storage/migrations"))
    with old.connect() as source, new.begin() as target:
        config.attributes["connection"] = target
        command.upgrade(config, "1")
        tables.reflect(target, only=["datasets", "jobs"])
        for table in tables.sorted_tables:
            target.execute(insert(table), source.execute(select(table)).mappings().all())
    old.dispose(), new.dispose()
    require_first_format_whole(site.api(workers=1).ready())


def test_a_folder_with_an_odd_name_holds_its_own_database_and_shows_it_to_nobody(site):
    """The first format kept this one's database at `dataA`."""
    data = shutil.copytree(FORMAT_1, site.folder / "data%41?x=1")
    (data / "equipoise.db").rename(site.folder / "dataA")
    (data / "spool").mkdir()
    data.chmod(0o755)
    api = site.api(workers=1, data_dir=data).ready()
    require_first_format_whole(api)
    assert api.result(LOGISTIC, linear())
    assert {path.stat().st_mode & 0o777 for path in data.glob("equipoise.db*") if path.suffix != ".lock"} == {0o600}


def test_postgresql_as_it_is_found(site):
    site.postgres()
    url = site.environment["EQUIPOISE_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE reader LOGIN")
        admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        for encoding in ("sql_ascii", "latin1"):
            admin.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    server = url.removesuffix("postgres")
    assert "GRANT CREATE" in site.refusal(database_url=url.replace("equipoise@", "reader@"))
    assert "ENCODING 'UTF8'" in site.refusal(database_url=server + "latin1")
    api = site.api(workers=1, database_url=server + "sql_ascii").ready()
    result = api.result(LOGISTIC | {"covariates": ["年齢"]}, linear().rename({"x1": "年齢"}))
    assert result["balance"]["covariates"][0]["name"] == "年齢"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"database_url": "mysql://me:top-secret@127.0.0.1/db"}, "postgresql://"),
        ({"database_url": "postgresql://me:top-secret@127.0.0.1:port/db"}, "postgresql://"),
        ({"broker_url": "amqp://me:top-secret@127.0.0.1"}, "redis://"),
        ({"broker_url": "redis://:top-secret/x@127.0.0.1"}, "percent-encode"),
        ({"broker_url": "redis://127.0.0.1?ssl_cert_reqs=required"}, "need rediss://"),
        ({"broker_url": "rediss://127.0.0.1?ssl_cert_reqs=maybe"}, "required, optional or none"),
        ({"broker_url": "rediss://127.0.0.1?ssl_ca_certs=absent.pem"}, "cannot be read"),
        ({"files_url": "nonsense://bucket"}, "file store"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_address_that_cannot_work_is_refused_at_the_start(site, settings, words):
    message = site.refusal(**settings)
    assert words in message and "top-secret" not in message


def test_a_brokers_certificate_is_checked(site):
    certificate = site.folder / "certificate.pem"
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem"
    subprocess.run([program("openssl"), *making.split(), "-out", certificate], cwd=site.folder, capture_output=True)
    site.redis(["--save", "", "--requirepass", "pass;word"], "pass;word", certificate)
    url = site.environment["EQUIPOISE_BROKER_URL"]
    trusted = f"{url}?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={certificate}"
    assert "not trusted" in site.refusal() and "not trusted" in site.refusal("worker")
    assert "mismatch" in site.refusal(broker_url=trusted.replace("127.0.0.1", "localhost"))
    assert "refuses" in site.refusal(broker_url=trusted.replace("pass;word", "wrong"))

    # Celery's own connection, which the check at the start does not use.
    connecting = (
        "import sys; from worker.broker import *; "
        "celery_app(BrokerAddress.parse(sys.argv[1])).connection().default_channel.client.ping()"
    )
    assert (
        b"CERTIFICATE_VERIFY_FAILED"
        in subprocess.run([sys.executable, "-c", connecting, url], capture_output=True).stderr
    )
    site.configure(broker_url=trusted).worker()
    assert site.api().ready().result(LOGISTIC, linear())


def test_it_runs_where_only_the_data_folder_can_be_written(site):
    """The code and the home folder are read-only, as in a container, in a namespace that only the server sees."""
    home = site.folder / "home"
    home.mkdir()
    script = (
        'for each in "$0" "$HOME"; do mount --bind "$each" "$each"; mount -o remount,bind,ro "$each"; done; exec "$@"'
    )
    site.environment = {name: value for name, value in site.environment.items() if "CACHE" not in name}
    site.environment["HOME"] = str(home)
    api = site.api(wrapper=site.in_namespace(script, ROOT), workers=1).ready()
    assert api.result(LOGISTIC | {"adjustment": "full_matching"}, linear())
    assert list((site.folder / "data/cache/numba").rglob("*.nbi"))

    # A library user has no data folder either.
    using = "from equipoise.numerics.union_find import find_root; import numpy; "
    using += "assert find_root(numpy.array([1, 1]), 0) == 1"
    subprocess.run([*site.in_namespace(script, ROOT), sys.executable, "-c", using], env=site.environment, check=True)


def test_workers_and_threads_follow_a_containers_quota(site):
    script = 'mount -t tmpfs none /sys/fs/cgroup; echo "50000 100000" > /sys/fs/cgroup/cpu.max; exec "$@"'
    asking = (
        "from equipoise.runtime.allowance import Allowance; from storage.settings import Settings; "
        "print([Settings().workers, Settings().threads, Allowance().threads])"
    )
    printed = subprocess.check_output([*site.in_namespace(script), sys.executable, "-c", asking], env=site.environment)
    assert json.loads(printed) == [1, 1, 1]
