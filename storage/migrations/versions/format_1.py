"""The first format."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        Column("id", String(32), primary_key=True),
        Column("owner", Text, nullable=False),
        Column("sha256", String(64), nullable=False),
        Column("rows", BigInteger, nullable=False),
        Column("profile", Text, nullable=False),
        Column("idempotency_key", Text),
        Column("fingerprint", String(64)),
        Column("created_at", Double, nullable=False),
        Index("datasets_by_owner", "owner", "id"),
        Index("datasets_by_key", "owner", "idempotency_key", unique=True),
    )
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        Column("owner", Text, nullable=False),
        Column("kind", String(16), nullable=False),
        Column("dataset_id", String(32), ForeignKey("datasets.id", ondelete="CASCADE")),
        Column("parent_id", String(32), ForeignKey("jobs.id", ondelete="CASCADE")),
        Column("part", Integer),
        Column("parts", Integer, nullable=False),
        Column("spec", Text),
        Column("status", String(16), nullable=False),
        Column("stage", Text, nullable=False),
        Column("fraction", Double, nullable=False),
        Column("error_code", Text),
        Column("error", Text),
        Column("attempt", Integer, nullable=False),
        Column("deaths", Integer, nullable=False),
        Column("lease_until", Double),
        Column("published_at", Double),
        Column("idempotency_key", Text),
        Column("fingerprint", String(64)),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Column("result", Text),
        Index("jobs_by_owner", "owner", "id"),
        Index("jobs_by_key", "owner", "idempotency_key", unique=True),
        Index("jobs_by_status", "status", "parent_id", "id"),
        Index("jobs_by_parent", "parent_id", "status"),
        Index("jobs_by_dataset", "dataset_id"),
    )
