"""Drives a server with databricks-sql-connector. Argument: thrift, columns or rest."""

import datetime
import decimal
import os
import pathlib
import sys
import tempfile
import threading
import time

protocol = sys.argv[1]
if protocol == "columns":
    sys.modules["pyarrow"] = None  # as when it is not installed

from databricks import sql


def connect(token="TARN_TOKEN", **options):
    return sql.connect(
        os.environ["TARN_HOST"],
        "/sql/1.0/warehouses/tarn",
        os.environ[token],
        _port=int(os.environ["TARN_PORT"]),
        _tls_trusted_ca_file=os.environ["SSL_CERT_FILE"],
        enable_telemetry=False,
        use_sea=protocol == "rest",
        catalog="main",
        schema="shop",
        **options,
    )


def rows(statement, parameters=None, on=None):
    return [
        tuple(row) for row in (on or cursor).execute(statement, parameters).fetchall()
    ]


def refused(text, call, *args, **options):
    try:
        call(*args, **options)
    except sql.exc.Error as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"{args} did not fail")


connection = connect()
cursor = connection.cursor()

placed = datetime.datetime(2025, 1, 31, 12, 0, 0, 123456, datetime.UTC)
found = rows("SELECT id, amount, placed FROM orders ORDER BY id")
assert found[0][:2] == (10, decimal.Decimal("12.50")) and found[1] == (
    11,
    None,
    None,
), found
assert found[0][2].replace(tzinfo=datetime.UTC) == placed, found
assert [column[:2] for column in cursor.description] == [
    ("id", "bigint"),
    ("amount", "decimal"),
    ("placed", "timestamp"),
]
assert rows("SELECT 1Y, 2S, 1.5F, 2.5D, true, DATE'2025-01-31', X'00ff', NULL") == [
    (1, 2, 1.5, 2.5, True, placed.date(), b"\x00\xff", None)
]
assert rows("SELECT * FROM large") == []
if protocol != "columns":
    nested = cursor.execute(
        "SELECT array(1, NULL) a, map('k', 1) m, named_struct('x', 'y') s"
    ).fetchall_arrow()
    assert nested.to_pylist() == [{"a": [1, None], "m": [("k", 1)], "s": {"x": "y"}}]

given = ["it's; --", 2**40, 1.25, decimal.Decimal("-0.001"), placed.date(), True, None]
assert rows("SELECT ?, ?, ?, ?, ?, ?, ?", given) == [tuple(given)]
assert rows(
    "SELECT name FROM IDENTIFIER(:t) WHERE id = :id", {"t": "customers", "id": 1}
) == [("Zoë",)]
if protocol != "rest":
    assert rows(
        "SELECT array_contains(:ids, 2), :m['k']", {"ids": [1, 2], "m": {"k": "v"}}
    ) == [(True, "v")]

# A session keeps its state, and no other sees that.
cursor.execute("CREATE TEMPORARY VIEW mine AS SELECT 7 AS n")
assert rows("SELECT n FROM mine", on=connection.cursor()) == [(7,)]
refused("TABLE_OR_VIEW_NOT_FOUND", rows, "SELECT n FROM mine", on=connect().cursor())

count = 1_200_000
cursor.execute(f"SELECT id FROM range({count})")
total = 0
while batch := cursor.fetchmany(400_000):
    total += sum(row[0] for row in batch)
assert total == count * (count - 1) // 2
# A failure after the first rows must not pass for their end.
refused("DIVIDE_BY_ZERO", rows, "SELECT 1 / (id - 2999999) FROM range(3000000)")

robot = connect("ROBOT_TOKEN").cursor()
assert rows("SELECT count(*) FROM customers", on=robot) == [(2,)]
refused("PERMISSION_DENIED", rows, "SELECT * FROM orders", on=robot)

assert [row[0] for row in cursor.catalogs().fetchall()] == ["main"]
if protocol == "rest":
    # The connector then passes on the rows of SHOW as they are.
    assert [row[1] for row in robot.tables("main", "shop").fetchall()] == ["customers"]
    assert [
        row[0] for row in cursor.columns("main", "shop", "customers").fetchall()
    ] == ["id", "name"]
else:
    assert [row.TABLE_SCHEM for row in cursor.schemas("main", "sh%").fetchall()] == [
        "shop"
    ]
    tables = [
        (row.TABLE_NAME, row.TABLE_TYPE)
        for row in cursor.tables("main", "shop").fetchall()
    ]
    assert tables == [("customers", "TABLE"), ("orders", "TABLE"), ("large", "VIEW")], (
        tables
    )
    columns = [
        (row.COLUMN_NAME, row.TYPE_NAME, row.REMARKS)
        for row in cursor.columns("main", "shop", "customers").fetchall()
    ]
    assert columns == [("id", "INT", ""), ("name", "STRING", "in full")], columns
    assert [row.TABLE_NAME for row in robot.tables("main", "shop").fetchall()] == [
        "customers"
    ]

local = pathlib.Path(tempfile.mkdtemp())
(local / "up").write_text('{"n": 5}')
mover = connect(staging_allowed_local_path=str(local)).cursor()
stored = "/Volumes/main/shop/files/a b.json"
mover.execute(f"PUT '{local}/up' INTO '{stored}'")
refused("409", mover.execute, f"PUT '{local}/up' INTO '{stored}'")
mover.execute(f"PUT '{local}/up' INTO '{stored}' OVERWRITE")
assert rows(f"SELECT n FROM json.`{stored}`") == [(5,)]
mover.execute(f"GET '{stored}' TO '{local}/down'")
assert (local / "down").read_text() == '{"n": 5}'
mover.execute(f"REMOVE '{stored}'")
assert rows("LIST '/Volumes/main/shop/files'") == []

endless = "SELECT sum(id % 7) FROM range(1000000000000)"
cursor.execute_async(endless)
threading.Timer(0.2, cursor.cancel).start()
while cursor.is_query_pending():
    time.sleep(0.05)
assert cursor.get_query_state().name == "CANCELLED"
limited = connect(session_configuration={"STATEMENT_TIMEOUT": "1"}).cursor()
refused("STATEMENT_TIMEOUT", rows, endless, on=limited)
connection.close()
