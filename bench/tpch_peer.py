"""Time queries in Polars. Arguments: where the Delta tables are, their names, and the SQL.

Prints the seconds and the number of rows of each query. Tables are opened for each one.
"""

import json
import sys
import time

import polars as pl


def run(root: str, tables: list[str], sql: str) -> dict[str, float]:
    started = time.perf_counter()
    frames = {name: pl.scan_delta(f"{root}/{name}") for name in tables if name in sql}
    rows = pl.SQLContext(frames).execute(sql).collect(engine="streaming")
    return {"seconds": time.perf_counter() - started, "rows": len(rows)}


root, names, *queries = sys.argv[1:]
pl.scan_delta(f"{root}/region").collect()  # loads deltalake off the clock
json.dump([run(root, names.split(), sql) for sql in queries], sys.stdout)
