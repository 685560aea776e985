"""Connections to PostgreSQL that give up on a server that has stopped answering."""

from typing import Any

import psycopg
from sqlalchemy import URL, Engine, create_engine, event

CONNECT_SECONDS = 5
# A frozen server's kernel still acknowledges every packet, so TCP's own time-outs never end the wait.
STATEMENT_SECONDS = 10


class _ConnectionWithDeadline(psycopg.Connection[Any]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or STATEMENT_SECONDS)
        except psycopg.OperationalError as error:
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE or error.sqlstate:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer within {STATEMENT_SECONDS} seconds") from None


def postgres_engine(url: URL, deadline: bool, **options: Any) -> Engine:
    # With no client encoding named, a SQL_ASCII database answers in bytes.
    arguments = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 15_000, "client_encoding": "utf8"}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args=arguments, **options
    )
    if deadline:
        event.listen(
            engine, "do_connect", lambda _, record, args, kwargs: _ConnectionWithDeadline.connect(*args, **kwargs)
        )
    return engine
