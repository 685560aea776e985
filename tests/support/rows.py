"""Putting rows straight into the catalogue."""

import polars as pl

from storage.catalogue import NewDataset, NewJob, Retry
from storage.database import new_id
from storage.files import dataset_key


def submit(catalogue, owner="ann", parts=0, dataset_id=None, kind="analysis", spec="{}"):
    return catalogue.add(owner, Retry(), None, NewJob(kind, spec, dataset_id, parts))


def written_file(files):
    dataset_id = new_id()
    files.write(dataset_key(dataset_id), pl.DataFrame({"x": [1]}))
    return dataset_id


def stored_dataset(catalogue):
    return catalogue.add("ann", Retry(), NewDataset(written_file(catalogue.files), "0" * 64, 1, "{}"), None)
