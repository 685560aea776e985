"""An installation's id, owners' turns, files to remove, counts of durations, and jobs that wait out an outage."""

import os

from alembic import op
from sqlalchemy import BigInteger, Column, Double, String, Text, text

revision = "2"
down_revision = "1"

BOUNDS = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 1e300)


def upgrade() -> None:
    installation = op.create_table("installation", Column("id", String(32), primary_key=True))
    op.bulk_insert(installation, [{"id": os.urandom(16).hex()}])

    op.create_table(
        "owners",
        Column("owner", Text, primary_key=True),
        Column("served_at", Double, nullable=False),
        Column("starved_since", Double),
    )
    op.execute("INSERT INTO owners (owner, served_at) SELECT DISTINCT owner, 0 FROM jobs")

    op.create_table(
        "removals", Column("kind", String(16), primary_key=True), Column("id", String(32), primary_key=True)
    )

    op.create_table(
        "durations",
        Column("up_to", Double, primary_key=True),
        Column("jobs", BigInteger, nullable=False),
        Column("seconds", Double, nullable=False),
    )
    seconds = "finished_at - started_at"
    bucket = text(
        f"INSERT INTO durations SELECT :upper, count(*), coalesce(sum({seconds}), 0) FROM jobs "
        f"WHERE parent_id IS NULL AND {seconds} > :lower AND {seconds} <= :upper"
    )
    for lower, upper in zip((-1e300, *BOUNDS), BOUNDS, strict=False):
        op.execute(bucket.bindparams(lower=float(lower), upper=float(upper)))

    # Every time of publishing has passed, so no job is held back by it. Dropping a column would copy the table.
    op.execute("ALTER TABLE jobs RENAME COLUMN published_at TO not_before")
    op.add_column("jobs", Column("work_seconds", Double))
    op.drop_index("jobs_by_status", "jobs")
    op.create_index("jobs_by_status", "jobs", ["status", "owner", "part", "id"])
