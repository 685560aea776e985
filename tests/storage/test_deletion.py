"""What is deleted, and above all what is not."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from sqlalchemy import event, func, insert, select

from storage import orphans
from storage.database import new_id
from storage.deletion import Deletion
from storage.files import StorageOutage
from storage.installation import bind, installation_id
from storage.orphans import sweep_orphans
from storage.tables import datasets, jobs
from tests.support.rows import stored_dataset, submit, written_file

AT_ONCE = 1e-9


def listed(catalogue):
    return [row.id for row in catalogue.page(datasets, "ann", None, 10).rows]


def job_row(dataset_id, **values):
    blank = dict.fromkeys(("parts", "fraction", "attempt", "deaths", "created_at"), 0)
    row = {"id": new_id(), "owner": "ann", "kind": "analysis", "status": "queued", "stage": "queued"}
    return blank | row | {"dataset_id": dataset_id} | values


@pytest.fixture
def deletion(catalogue):
    return Deletion(catalogue.engine, catalogue.files)


def test_retention_spares_what_is_unfinished(catalogue, deletion):
    waiting, ended = stored_dataset(catalogue), stored_dataset(catalogue)
    waiting_job = submit(catalogue, dataset_id=waiting)
    catalogue.cancel("ann", submit(catalogue, dataset_id=ended))
    deletion.expire(days=1)
    assert len(listed(catalogue)) == 2
    deletion.expire(AT_ONCE)
    deletion.remove_files()
    assert listed(catalogue) == catalogue.files.ids("datasets") == [waiting]
    catalogue.delete(datasets, "ann", waiting)
    assert not catalogue.unfinished([waiting_job]) and not catalogue.files.ids("datasets")


def test_retention_spares_a_job_that_is_accepted_while_it_looks(catalogue, deletion):
    dataset_id = stored_dataset(catalogue)
    row = job_row(dataset_id)
    with ThreadPoolExecutor(1) as background:
        with catalogue.engine.begin() as accepting:
            accepting.execute(insert(jobs), row)
            sweep = background.submit(deletion.expire, AT_ONCE)
            time.sleep(0.5)
        sweep.result()
    deletion.remove_files()
    assert catalogue.unfinished([row["id"]]) and catalogue.files.ids("datasets") == [dataset_id]


def test_files_of_what_is_deleted_in_an_outage_go_when_it_ends(catalogue, deletion):
    dataset_id, root = stored_dataset(catalogue), catalogue.files.store.root
    away = root.rename(root.with_name("away"))
    catalogue.delete(datasets, "ann", dataset_id)
    with pytest.raises(StorageOutage):
        deletion.remove_files()
    away.rename(root)
    assert (listed(catalogue), catalogue.files.ids("datasets")) == ([], [dataset_id])
    assert [deletion.remove_files(), deletion.remove_files()] == [True, False]
    assert catalogue.files.ids("datasets") == []


def test_others_write_while_a_data_set_with_many_jobs_is_deleted(catalogue):
    dataset_id, left = stored_dataset(catalogue), []
    with catalogue.engine.begin() as connection:
        connection.execute(insert(jobs), [job_row(dataset_id, status="succeeded") for _ in range(450)])

    def write_between(*_):
        with catalogue.engine.connect() as connection:
            left.append(connection.scalar(select(func.count()).where(jobs.c.dataset_id == dataset_id)))
        submit(catalogue, "bob")

    deleting = catalogue.engine.execution_options()
    event.listen(deleting, "begin", write_between)
    Deletion(deleting, catalogue.files).delete(datasets, dataset_id)
    assert sorted(set(left)) == [0, 50, 150, 250, 350, 450] and listed(catalogue) == []


def test_an_orphan_is_removed_only_after_its_grace_and_never_if_inherited(catalogue):
    files, engine = catalogue.files, catalogue.engine
    inherited = written_file(files)
    with engine.connect() as connection:
        bind(files, own_id := installation_id(connection))
    named, orphan, restored = stored_dataset(catalogue), written_file(files), written_file(files)
    assert sweep_orphans(engine, files, AT_ONCE).set_aside == []
    with patch.object(orphans, "UPLOAD_SECONDS", 0):
        first = sweep_orphans(engine, files, AT_ONCE)
        assert sorted(first.set_aside) == [f"datasets/{orphan}", f"datasets/{restored}"]
        assert (first.removed, first.inherited) == ([], [f"datasets/{inherited}"])
        assert sweep_orphans(engine, files, 30).removed == []

        # A newer database has a row for one of them, so its grace starts anew under the older one.
        row = {"id": restored, "owner": "ann", "sha256": "", "rows": 1, "profile": "{}", "created_at": 0}
        with engine.begin() as connection:
            connection.execute(insert(datasets), row)
        sweep_orphans(engine, files, 30)
        with engine.begin() as connection:
            connection.execute(datasets.delete().where(datasets.c.id == restored))
        assert sweep_orphans(engine, files, AT_ONCE).removed == [f"datasets/{orphan}"]

        bind(files, "another")
        with pytest.raises(StorageOutage):
            sweep_orphans(engine, files, AT_ONCE)
        bind(files, own_id)
    assert set(files.ids("datasets")) == {inherited, named, restored}
