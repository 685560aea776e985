import pytest

from tests.support.servers import Site


@pytest.fixture
def site():
    with Site() as started:
        yield started


@pytest.fixture(scope="session")
def embedded():
    with Site() as started:
        yield started.api(workers=2).ready()


@pytest.fixture(scope="session")
def cluster():
    """Two API processes and a worker, each with a folder of its own, on PostgreSQL, Redis and S3."""
    with Site() as started:
        started.postgres(), started.redis(), started.s3()
        api, other = (started.api(data_dir=started.folder / name) for name in ("a", "b"))
        started.worker(data_dir=started.folder / "c").ready()
        api.other, api.bucket = other.ready(), started.folder / "s3"
        yield api.ready()


@pytest.fixture(params=["embedded", "cluster"])
def api(request):
    return request.getfixturevalue(request.param)
