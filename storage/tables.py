"""The SQL tables. A change here needs a migration. Times are seconds since the epoch."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, MetaData, String, Table, Text

metadata = MetaData()

# One row. The file store that belongs to this database has the same id.
installation = Table("installation", metadata, Column("id", String(32), primary_key=True))

datasets = Table(
    "datasets",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", Text, nullable=False),
    Column("sha256", String(64), nullable=False),
    Column("rows", BigInteger, nullable=False),
    # JSON: its columns and notes.
    Column("profile", Text, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", String(64)),
    Column("created_at", Double, nullable=False),
    Index("datasets_by_owner", "owner", "id"),
    Index("datasets_by_key", "owner", "idempotency_key", unique=True),
)

# A comparison, a simulation or a long bootstrap has a further row for each of its parts, until it ends.
jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", Text, nullable=False),
    Column("kind", String(16), nullable=False),
    Column("dataset_id", String(32), ForeignKey("datasets.id", ondelete="CASCADE")),
    Column("parent_id", String(32), ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("part", Integer),
    Column("parts", Integer, nullable=False),
    # JSON, as are result and error. A part has its parent's.
    Column("spec", Text),
    Column("status", String(16), nullable=False),
    Column("stage", Text, nullable=False),
    Column("fraction", Double, nullable=False),
    Column("error_code", Text),
    Column("error", Text),
    # Counts claims, and tells the current one from stale ones.
    Column("attempt", Integer, nullable=False),
    # Counts the attempts that ended in a death.
    Column("deaths", Integer, nullable=False),
    Column("lease_until", Double),
    # Set while it waits out an outage.
    Column("not_before", Double),
    Column("idempotency_key", Text),
    Column("fingerprint", String(64)),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    # After all that a listing shows, so that SQLite reads those without passing over it.
    Column("result", Text),
    # Of the attempt that ended it.
    Column("work_seconds", Double),
    Index("jobs_by_owner", "owner", "id"),
    Index("jobs_by_key", "owner", "idempotency_key", unique=True),
    Index("jobs_by_status", "status", "owner", "part", "id"),
    Index("jobs_by_parent", "parent_id", "status"),
    Index("jobs_by_dataset", "dataset_id"),
)

# Everyone who has submitted a job.
owners = Table(
    "owners",
    metadata,
    Column("owner", Text, primary_key=True),
    # When a job of theirs last began.
    Column("served_at", Double, nullable=False),
    # Set while they have a job ready and none running.
    Column("starved_since", Double),
)

# Data sets and jobs that were deleted, until their files are gone too. `kind` is their table's name.
removals = Table(
    "removals", metadata, Column("kind", String(16), primary_key=True), Column("id", String(32), primary_key=True)
)

# A histogram of all jobs that ever ended, which deleting them leaves as it is.
durations = Table(
    "durations",
    metadata,
    Column("up_to", Double, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)
