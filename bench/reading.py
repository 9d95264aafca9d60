"""What the peers of the read benchmarks share."""

import json
import sys
import time
from collections.abc import Callable

import pyarrow as pa

Rows = list[list[object]]
Reads = dict[str, Callable[..., Rows]]
# The rows of a first look at a table.
HEAD = 10


def rows_of(table: pa.Table) -> Rows:
    return [[*row.values()] for row in table.to_pylist()]


def measure(read: Callable[..., Rows], *args: str) -> None:
    """Print a read's rows, and the wall and CPU seconds that it took."""
    wall, cpu = time.perf_counter(), time.process_time()
    rows = read(*args)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    json.dump({"rows": rows, "wall": wall, "cpu": cpu}, sys.stdout, default=str)
