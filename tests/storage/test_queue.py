"""The life of a job's row, and whose turn it is, on SQLite and on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sqlalchemy import update

from api_schemas.errors import EquipoiseError
from storage.statistics import job_statistics
from storage.tables import jobs, metadata
from tests.support.rows import submit


def test_migrations_make_the_tables_that_the_code_expects(queue):
    with queue.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_of_many_workers_each_job_gets_one(catalogue, queue):
    ids = [submit(catalogue, owner) for owner in ["ann", "bob"] * 10]
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: queue.claim(), range(40)))
    assert sorted(claim.id for claim in claims if claim) == ids


def test_a_job_with_parts_runs_after_them_and_then_stands_alone(catalogue, queue):
    job_id = submit(catalogue, parts=3)
    for claim in [queue.claim() for _ in range(3)][::-1]:
        assert queue.claim() is None
        queue.finish(claim, str(claim.part), 0)
    claim = queue.claim()
    assert claim.answers == [("0", None), ("1", None), ("2", None)]
    assert queue.finish(claim, "{}", 0)
    assert catalogue.parts_progress(job_id) == (0, None)


def test_an_analysis_ends_with_its_first_failed_part_and_a_comparison_does_not(catalogue, queue):
    for kind, expected in (("analysis", ("failed", "no_overlap", 0)), ("comparison", ("queued", None, 3))):
        job_id = submit(catalogue, parts=3, kind=kind)
        queue.finish(queue.claim(), EquipoiseError("no_overlap", "").problem, 0)
        row = catalogue.get(jobs, "ann", job_id)
        assert (row.status, row.error_code, catalogue.backlog("ann")) == expected


def test_an_analysiss_parts_share_its_time(catalogue, queue):
    job_id = submit(catalogue, parts=3)
    for error_code in (None, "out_of_time"):
        queue.finish(queue.claim(), "{}", 0.6 * queue.settings.job_seconds)
        assert catalogue.get(jobs, "ann", job_id).error_code == error_code


def test_a_postponed_job_waits_longer_each_time_and_lets_others_pass(catalogue, queue):
    first, waits = submit(catalogue), []
    for _ in range(7):
        queue.postpone(queue.claim())
        second = submit(catalogue)
        assert (queue.claim().id, queue.claim()) == (second, None)
        row = catalogue.get(jobs, "ann", first)
        waits.append(round(2 * (row.not_before - time.time()) + 0.4) / 2)
        with queue.engine.begin() as connection:
            connection.execute(update(jobs).values(not_before=0))
    assert (waits, row.deaths, row.stage) == ([0.5, 1, 2, 4, 8, 10, 10], 0, "waiting for storage")


def test_owners_are_served_in_turn(catalogue, queue):
    owner_of = {submit(catalogue, owner): owner for owner in ["ann"] * 5 + ["cy"]}
    owner_of[submit(catalogue, "bob", parts=2, kind="simulation")] = "bob"
    served = []
    while claim := queue.claim():
        served.append(owner_of[claim.parent_id or claim.id])
        queue.finish(claim, "{}", 0)
    assert sorted(served[:3]) == ["ann", "bob", "cy"]
    assert served[3:] in (["ann", "bob"] * 2 + ["ann"] * 2, ["bob", "ann"] * 2 + ["ann"] * 2)


def test_a_free_slot_goes_to_the_owner_with_the_fewest(catalogue, queue):
    for _ in range(3):
        submit(catalogue, "ann")
    queue.claim(), queue.claim()
    ids = [submit(catalogue, "bob") for _ in range(2)]
    assert [queue.claim().id for _ in ids] == ids


def test_an_owners_short_jobs_overtake_their_long_ones(catalogue, queue):
    long = submit(catalogue, parts=50)
    assert [queue.claim().parent_id for _ in range(5)] == [long] * 5
    short, whole = submit(catalogue, parts=2), submit(catalogue)
    assert [(claim := queue.claim()).parent_id or claim.id for _ in range(4)] == [whole, short, short, long]


def test_one_job_makes_room_for_an_owner_who_has_waited(catalogue, queue):
    oldest, _, newest = ids = [submit(catalogue, "ann") for _ in range(3)]
    claims = [queue.claim() for _ in ids]
    small = submit(catalogue, "bob")
    assert [queue.make_room(), queue.make_room()] == [None, None]
    with patch("storage.fair_shares.PATIENCE_SECONDS", 0):
        assert [queue.make_room() for _ in range(3)] == [newest, None, None]
        assert [queue.renew(claim, "score", 0) for claim in claims] == [True, True, False]
        assert (queue.claim().id, catalogue.get(jobs, "ann", newest).deaths) == (small, 0)
        # Nobody loses their only slot.
        queue.finish(claims[1], "{}", 0)
        submit(catalogue, "cy")
        assert [queue.make_room() for _ in range(3)] == [None] * 3
        assert catalogue.get(jobs, "ann", oldest).status == "running"


def test_deleting_a_job_leaves_the_histogram_as_it_is(catalogue, queue):
    before, job_id = job_statistics(queue.engine), submit(catalogue)
    claim = queue.claim()
    with queue.engine.begin() as connection:
        connection.execute(update(jobs).values(started_at=time.time() - 50))
    queue.finish(claim, "{}", 0)
    catalogue.delete(jobs, "ann", job_id)
    after = job_statistics(queue.engine)
    assert after.by_seconds == before.by_seconds | {100: before.by_seconds[100] + 1}
    assert 50 <= after.total_seconds - before.total_seconds < 100


def test_a_listing_of_long_specs_ends_early_and_misses_none(catalogue):
    ids, pages, after = [submit(catalogue, spec="x" * 3 * 2**20) for _ in range(5)][::-1], [], None
    while after or not pages:
        page = catalogue.page(jobs, "ann", after, 50)
        pages.append([row.id for row in page.rows])
        after = page.next
    assert pages == [ids[:2], ids[2:4], ids[4:]]


def test_any_order_of_events_ends_a_job_once(catalogue, queue):
    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.id, self.claims, self.status, self.deaths, self.result = submit(catalogue), [], "queued", 0, None

        def teardown(self):
            catalogue.cancel("ann", self.id)

        def is_current(self, claim):
            return self.status == "running" and claim is self.claims[-1]

        def lose(self, died):
            self.deaths += died
            self.status = "failed" if self.deaths == 3 else "queued"

        @rule()
        def claim(self):
            claim = queue.claim()
            assert bool(claim) == (self.status == "queued")
            if claim:
                self.status, self.claims = "running", [*self.claims, claim]

        @precondition(lambda self: self.claims)
        @rule(index=st.integers(0, 5), action=st.sampled_from(["renew", "finish", "hand back", "die", "postpone"]))
        def act(self, index, action):
            claim = self.claims[-1 - index % len(self.claims)]
            current = self.is_current(claim)
            if action == "renew":
                assert queue.renew(claim, "score", 0.5) == current
            elif action == "finish":
                assert queue.finish(claim, str(claim.attempt), 0) == current
                if current:
                    self.status, self.result = "succeeded", str(claim.attempt)
            else:
                with patch("storage.queue.FIRST_WAIT_SECONDS", 0):
                    queue.postpone(claim) if action == "postpone" else queue.give_back(claim, died=action == "die")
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
