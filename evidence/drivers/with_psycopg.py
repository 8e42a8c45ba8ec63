import sys

import psycopg


def record(url: str, webhook_id: str, end: str) -> None:
    with psycopg.connect(url) as tx:
        if tx.execute("SELECT webhook_kit.claim(%s)", [webhook_id]).fetchone() == (True,):
            tx.execute("INSERT INTO ledger VALUES (%s)", [webhook_id])
            tx.execute("SELECT webhook_kit.publish('order.paid', %s)", [webhook_id])
        if end != "commit":
            tx.rollback()


record(*sys.argv[1:])
