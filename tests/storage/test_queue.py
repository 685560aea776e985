"""The life of a job's row, on SQLite and on PostgreSQL."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sqlalchemy import update

from storage import housekeeping
from storage.catalogue import Catalogue, NewDataset, NewJob, Retry
from storage.database import new_id, open_database
from storage.files import Files, dataset_key
from storage.queue import Queue
from storage.settings import Settings
from storage.tables import datasets, jobs, metadata
from tests.support.servers import Site

MIGRATE = "from storage.database import migrate; from storage.settings import Settings; migrate(Settings())"


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def store(request):
    """Migrated by several processes at once."""
    with Site() as site:
        if request.param == "postgres":
            site.postgres()
        starting = [subprocess.Popen([sys.executable, "-c", MIGRATE], env=site.environment) for _ in range(4)]
        assert [process.wait() for process in starting] == [0] * 4
        with patch.dict(os.environ, site.environment):
            settings = Settings(max_attempts=3)
        engine = open_database(settings)
        yield Catalogue(engine, Files(settings)), Queue(engine, settings)
        engine.dispose()


def submit(catalogue, parts=0, dataset=None):
    return catalogue.add("ann", Retry(), dataset, NewJob("analysis", "{}", dataset and dataset.id, parts))


def stored_dataset(catalogue):
    dataset = NewDataset(new_id(), "0" * 64, 1, "{}")
    catalogue.files.write(dataset_key(dataset.id), pl.DataFrame({"x": [1]}))
    return dataset


def test_migrations_make_the_tables_that_the_code_expects(store):
    with store[0].engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_of_many_workers_one_claims(store):
    catalogue, queue = store
    job_id = submit(catalogue)
    with ThreadPoolExecutor(8) as pool:
        assert sum(claim is not None for claim in pool.map(queue.claim, [job_id] * 8)) == 1


def test_a_job_with_parts_runs_after_them_and_then_stands_alone(store):
    catalogue, queue = store
    job_id = submit(catalogue, parts=3)
    for part_id in queue.ready(parts=True, limit=10)[::-1]:
        assert queue.claim(job_id) is None
        claim = queue.claim(part_id)
        queue.finish(claim, str(claim.part))
    claim = queue.claim(job_id)
    assert claim.answers == [("0", None), ("1", None), ("2", None)]
    assert queue.finish(claim, "{}")
    assert catalogue.parts_progress(job_id) == (0, None)


def test_any_order_of_events_ends_a_job_once(store):
    catalogue, queue = store

    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.id, self.claims, self.status, self.deaths, self.result = submit(catalogue), [], "queued", 0, None

        def is_current(self, claim):
            return self.status == "running" and claim is self.claims[-1]

        def lose(self, died):
            self.deaths += died
            self.status = "failed" if self.deaths == 3 else "queued"

        @rule()
        def claim(self):
            claim = queue.claim(self.id)
            assert bool(claim) == (self.status == "queued")
            if claim:
                self.status, self.claims = "running", [*self.claims, claim]

        @precondition(lambda self: self.claims)
        @rule(index=st.integers(0, 5), action=st.sampled_from(["renew", "finish", "hand back", "die"]))
        def act(self, index, action):
            claim = self.claims[-1 - index % len(self.claims)]
            current = self.is_current(claim)
            if action == "renew":
                assert queue.renew(claim, "score", 0.5) == current
            elif action == "finish":
                assert queue.finish(claim, str(claim.attempt)) == current
                if current:
                    self.status, self.result = "succeeded", str(claim.attempt)
            else:
                queue.give_back(claim, died=action == "die")
                if current:
                    self.lose(action == "die")

        @rule()
        def let_the_lease_run_out(self):
            with queue.engine.begin() as connection:
                connection.execute(update(jobs).where(jobs.c.id == self.id).values(lease_until=0))
            queue.requeue_expired()
            if self.status == "running":
                self.lose(died=True)

        @precondition(lambda self: len(self.claims) > 1)
        @rule()
        def cancel(self):
            catalogue.cancel("ann", self.id)
            self.status = "cancelled" if self.status in ("queued", "running") else self.status

        @invariant()
        def the_row_agrees(self):
            row = catalogue.get(jobs, "ann", self.id)
            assert (row.status, row.result) == (self.status, self.result)

    run_state_machine_as_test(Life, settings=hypothesis_settings(max_examples=25, stateful_step_count=25))


def test_retention_spares_what_is_unfinished(store):
    catalogue, _ = store
    waiting, ended = stored_dataset(catalogue), stored_dataset(catalogue)
    waiting_job = submit(catalogue, dataset=waiting)
    catalogue.cancel("ann", submit(catalogue, dataset=ended))
    housekeeping.expire(catalogue, days=1)
    assert len(catalogue.page(datasets, "ann", None, 10)) == 2
    time.sleep(0.01)
    housekeeping.expire(catalogue, days=1e-9)
    assert (
        [row.id for row in catalogue.page(datasets, "ann", None, 10)]
        == list(catalogue.files.ids("datasets"))
        == [waiting.id]
    )
    catalogue.delete(datasets, "ann", waiting.id)
    assert not catalogue.unfinished([waiting_job])


def test_orphans_go_but_not_files_from_before_this_database(store):
    catalogue, _ = store
    older, named, orphan = (stored_dataset(catalogue) for _ in range(3))
    catalogue.add("ann", Retry(), named, None)
    housekeeping.remove_orphans(catalogue)
    assert orphan.id in catalogue.files.ids("datasets")
    with patch.object(housekeeping, "ORPHAN_SECONDS", 0):
        housekeeping.remove_orphans(catalogue)
    assert set(catalogue.files.ids("datasets")) == {older.id, named.id}
