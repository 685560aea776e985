import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from sqlalchemy import delete

from storage.catalogue import Catalogue
from storage.database import open_database
from storage.files import Files
from storage.queue import Queue
from storage.settings import Settings
from storage.tables import datasets, jobs, owners, removals
from tests.support.servers import Site

PREPARE = "from storage.startup import *; prepare_storage(Settings())"


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def prepared(request):
    """By several processes at once."""
    with Site() as site:
        if request.param == "postgres":
            site.postgres()
        starting = [subprocess.Popen([sys.executable, "-c", PREPARE], env=site.environment) for _ in range(4)]
        assert [process.wait() for process in starting] == [0] * 4
        with patch.dict(os.environ, site.environment):
            settings = Settings(max_attempts=3)
        engine = open_database(settings)
        yield Queue(engine, settings)
        engine.dispose()


@pytest.fixture
def queue(prepared):
    """With no rows and no data sets' files."""
    with prepared.engine.begin() as connection:
        for table in (jobs, datasets, owners, removals):
            connection.execute(delete(table))
    Files(prepared.settings).store.remove("datasets")
    return prepared


@pytest.fixture
def catalogue(queue):
    return Catalogue(queue.engine, Files(queue.settings))
