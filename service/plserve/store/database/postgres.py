"""A PostgreSQL connection that gives up on a server which is connected but does not answer."""

from typing import Any

import psycopg

from plserve.store.database import LOCK_WAIT_SECONDS

ANSWER_SECONDS = LOCK_WAIT_SECONDS + 2.0


class ConnectionWithTimeout(psycopg.Connection[Any]):
    """Limits the wait for a reply. TCP timeouts cannot: a paused server's kernel still answers."""

    def wait(self, *args: Any, **options: Any) -> Any:
        options.setdefault("timeout", ANSWER_SECONDS)
        try:
            return super().wait(*args, **options)
        except psycopg.Error as error:
            if self.pgconn.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise psycopg.OperationalError("the server does not answer") from error
