"""Real servers as processes on loopback, each with its own port and folder."""

import copy
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
import redis

from tests.support.relay import Relay

EQUIPOISE = str(Path(sys.executable).with_name("equipoise"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def eventually(condition, seconds=120):
    """The first true value of `condition`, which may fail to connect meanwhile."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(OSError, httpx.TransportError, redis.RedisError, psycopg.OperationalError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s"
        time.sleep(0.05)


@contextmanager
def paused(server):
    """Frozen by SIGSTOP, with all that it started."""
    server.signal(signal.SIGSTOP)
    family = server.family()
    for member in family:
        with suppress(psutil.Error):
            member.suspend()
    try:
        yield
    finally:
        for member in reversed(family):
            with suppress(psutil.Error):
                member.resume()


class Process:
    def __init__(self, command, log, is_ready, **options):
        self.command, self.log, self.is_ready, self.options = [str(part) for part in command], log, is_ready, options

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        return self

    def ready(self):
        def up():
            assert self.process.poll() is None, self.log.read_text()
            return self.is_ready()

        eventually(up, 300)
        return self

    def family(self):
        """The process and all that it started."""
        with suppress(psutil.Error):
            if self.process.poll() is None:
                parent = psutil.Process(self.process.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def sandboxes(self, module="worker.compute"):
        found = []
        for member in self.family():
            with suppress(psutil.Error):
                found += [member] * (module in member.cmdline())
        return found

    def descriptors(self):
        return list(Path(f"/proc/{self.process.pid}/fd").iterdir())

    def kill(self, whole_family=True):
        family = self.family()
        for member in family if whole_family else family[:1]:
            with suppress(psutil.Error):
                member.kill()
        self.process.wait()
        return family

    def signal(self, number=signal.SIGTERM):
        self.process.send_signal(number)


class Api(Process):
    def __init__(self, command, log, port, key=None, **options):
        super().__init__(command, log, lambda: self.http.get("/readyz").is_success, **options)
        self.url = f"http://127.0.0.1:{port}"
        self.http = self.client(key)

    def client(self, key=None):
        return httpx.Client(
            base_url=self.url, timeout=900, trust_env=False, headers={"Authorization": f"Bearer {key}"} if key else {}
        )

    def as_owner(self, key):
        other = copy.copy(self)
        other.http = self.client(key)
        return other

    def upload(self, frame):
        return self.http.post("/v1/datasets", content=as_csv(frame)).raise_for_status().json()["id"]

    def submit(self, spec, file=None, route="jobs", wait=120, **options):
        body = {"json": spec} if file is None else {"files": {"file": as_csv(file)}, "data": {"spec": json.dumps(spec)}}
        headers = {"Prefer": f"wait={wait}"} | options.pop("headers", {})
        return self.http.post(f"/v1/{route}", headers=headers, **body | options)

    def job(self, job_id, wait=0):
        return self.http.get(f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={wait}"}).raise_for_status().json()

    def result(self, spec, file=None, route="jobs"):
        job = self.submit(spec, file, route, wait=800).json()
        assert job["status"] == "succeeded", job
        return job["result"]


def as_csv(data):
    if isinstance(data, bytes):
        return data
    return (data.write_csv() if hasattr(data, "write_csv") else data.to_csv(index=False)).encode()


class Site(ExitStack):
    """Starts servers, and on leaving ends them and removes their folder."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="equipoise-")))
        # PostgreSQL will not run as root, so another user must be able to reach its folder.
        self.folder.chmod(0o755)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("EQUIPOISE_", "AWS_"))
        }
        self.configure(data_dir=self.folder / "data")
        self.started = 0

    def configure(self, **settings):
        self.environment = self._with(settings)
        return self

    def _with(self, settings):
        return self.environment | {f"EQUIPOISE_{name.upper()}": str(value) for name, value in settings.items()}

    def log(self):
        self.started += 1
        return self.folder / f"{self.started}.log"

    def run(self, process):
        self.callback(process.kill)
        return process.start()

    def api(self, key=None, wrapper=(), **settings):
        port = free_port()
        command = [*wrapper, EQUIPOISE, "serve", "--port", port]
        return self.run(Api(command, self.log(), port, key, env=self._with(settings), cwd=self.folder))

    def refusal(self, command="serve", **settings):
        """Why it will not start."""
        port = ["--port", str(free_port())] * (command == "serve")
        done = subprocess.run(
            [EQUIPOISE, command, *port], env=self._with(settings), capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def in_namespace(self, script, zeroth="sh"):
        """What to put before a command so that it alone sees the script's mounts."""
        wrapper = [program("unshare"), "-Urm", "sh", "-ec", script, str(zeroth)]
        if subprocess.run([*wrapper, "true"], cwd=self.folder, env=self.environment).returncode:
            pytest.skip("This user may not make a namespace")
        return wrapper

    def worker(self, command=(EQUIPOISE, "worker"), **settings):
        log = self.log()
        environment = self._with({"workers": 1} | settings)
        return self.run(
            Process(command, log, lambda: "worker_ready" in log.read_text(), env=environment, cwd=self.folder)
        )

    def redis(self, options=("--save", ""), password=None, certificate=None):
        port, listening, trust = free_port(), ["--port"], {}
        if certificate:
            keys = ["--tls-cert-file", certificate, "--tls-key-file", certificate.with_name("key.pem")]
            listening = [*keys, "--tls-auth-clients", "no", "--port", 0, "--tls-port"]
            trust = {"ssl_ca_certs": certificate}
        url = f"redis{'s' * bool(certificate)}://{f':{password}@' if password else ''}127.0.0.1:{port}/0"
        self.configure(broker_url=url)
        command = [program("redis-server"), *options, "--bind", "127.0.0.1", *listening, port, "--dir", self.folder]
        client = redis.Redis.from_url(url, retry=None, **trust)
        return self.run(Process(command, self.log(), client.ping)).ready()

    def postgres(self):
        port, folder = free_port(), self.folder / "postgres"
        options = {"cwd": self.folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        folder.mkdir()
        if "user" in options:
            shutil.chown(folder, "nobody")
        subprocess.run(
            [program("initdb"), "-D", folder, "-U", "equipoise", "-A", "trust", "-E", "UTF8", "--no-sync"],
            check=True,
            capture_output=True,
            **options,
        )
        url = f"postgresql://equipoise@127.0.0.1:{port}/postgres"
        self.configure(database_url=url)
        command = [
            program("postgres"),
            "-D",
            folder,
            "-p",
            port,
            "-h",
            "127.0.0.1",
            "-k",
            folder,
            "-c",
            "shared_memory_type=mmap",
            "-c",
            "dynamic_shared_memory_type=mmap",
        ]
        return self.run(Process(command, self.log(), lambda: not psycopg.connect(url).close(), **options)).ready()

    def s3(self):
        port, root = free_port(), self.folder / "s3"
        (root / "bucket").mkdir(parents=True)
        self.configure(files_url="s3://bucket/equipoise")
        self.environment |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
        }
        command = [
            program("rclone"),
            "serve",
            "s3",
            root,
            "--addr",
            f"127.0.0.1:{port}",
            "--auth-key",
            "test,test-secret",
            "--config",
            os.devnull,
        ]
        server = self.run(
            Process(command, self.log(), lambda: not socket.create_connection(("127.0.0.1", port)).close())
        )
        server.relayed = lambda: self._relay_s3(port)
        return server.ready()

    def _relay_s3(self, port):
        relay = self.enter_context(Relay(port))
        self.environment["AWS_ENDPOINT_URL"] = relay.url
        return relay
