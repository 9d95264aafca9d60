"""Make the tables of the read benchmarks with deltalake, and time reads of them."""

import json
import sys
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import scans
from deltalake import DeltaTable, write_deltalake
from reading import HEAD, Reads, Rows, measure, rows_of
from tables import append_files, select

COMMITS = 600
REGIONS = pa.array(f"region-{i:02}" for i in range(20))


def below(limit: int, rows: int, seed: int) -> pa.Array:
    scaled = pc.multiply(pc.random(rows, initializer=seed), limit)
    return pc.floor(scaled).cast(pa.int64())


def sales(first: int, rows: int) -> pa.Table:
    return pa.table(
        {
            "id": pa.arange(first, first + rows),
            "region": REGIONS.take(below(len(REGIONS), rows, first)),
            "shop": below(1000, rows, first + 1).cast(pa.int32()),
            "amount": below(100_000, rows, first + 2),
        }
    )


def make_sales(location: str, rows: int, *partition_by: str) -> None:
    step = 4_000_000
    for first in range(0, rows, step):
        batch = sales(first, min(step, rows - first))
        write_deltalake(location, batch, mode="append", partition_by=[*partition_by])


def make_wide(location: str, rows: int) -> None:
    """Sales with 38 more columns: large integers, doubles and short texts."""
    step = 1_000_000
    for first in range(0, rows, step):
        batch = sales(first, min(step, rows - first))
        for i in range(38):
            seed = first + 3 + i
            large = below(10**9, len(batch), seed)
            text = below(10_000, len(batch), seed).cast(pa.string())
            kinds = [large, large, pc.random(len(batch), initializer=seed), text]
            batch = batch.append_column(f"c{i}", kinds[i % len(kinds)])
        write_deltalake(location, batch, mode="append")


def make_files(location: str, files: int) -> None:
    append_files(location, sales(0, files * 100), 100)


def make_log(location: str, files: int, checkpoint: int, *partition_by: str) -> None:
    """Repeat deltalake's first commit for files that do not exist."""
    write_deltalake(location, sales(0, 100), partition_by=[*partition_by])
    log = Path(location, "_delta_log")
    actions = [json.loads(line) for line in (log / f"{0:020}.json").open()]
    add = next(action["add"] for action in actions if "add" in action)
    info = next(action for action in actions if "commitInfo" in action)
    stats, compact = json.loads(add["stats"]), json.JSONEncoder(separators=(",", ":"))
    folder = add["path"][: add["path"].rfind("/") + 1]
    for version in range(1, COMMITS + 1):
        lines = []
        for i in range((version - 1) * files // COMMITS, version * files // COMMITS):
            stats["minValues"]["id"], stats["maxValues"]["id"] = i * 100, i * 100 + 99
            add["path"] = f"{folder}{version}-{uuid.uuid4()}-0.parquet"
            add["size"], add["stats"] = 3000 + i * 7919 % 1009, json.dumps(stats)
            lines.append(compact.encode({"add": add}))
        (log / f"{version:020}.json").write_text(
            "\n".join([*lines, compact.encode(info)])
        )
        if version == checkpoint:
            DeltaTable(location).create_checkpoint()


def datafusion_reads() -> Reads:
    """deltalake with its own engine."""

    def query(at: str, sql: str, *version: str) -> Rows:
        return rows_of(select(DeltaTable(at, *map(int, version)), sql))

    return {
        "detail": lambda at: [[len(DeltaTable(at).file_uris())]],
        "history": lambda at: [[len(list(DeltaTable(at).history()))]],
        "count": lambda at, *version: query(at, "SELECT count(*) FROM t", *version),
        "sum": lambda at, key: query(
            at, f"SELECT {key}, sum(amount) FROM t GROUP BY {key}"
        ),
        "lookup": lambda at, key: query(at, f"SELECT * FROM t WHERE id = {key}"),
        "head": lambda at: query(at, f"SELECT * FROM t LIMIT {HEAD}"),
    }


def pyarrow_reads() -> Reads:
    """deltalake for the log, and pyarrow for the rest."""
    scans.load("pyarrow")

    def count(at: str, *version: str) -> Rows:
        files = pa.table(DeltaTable(at, *map(int, version)).get_add_actions())
        return [[pc.sum(files["num_records"]).as_py()]]

    def sum_by(at: str, key: str) -> Rows:
        rows = DeltaTable(at).to_pyarrow_dataset().to_table([key, "amount"])
        return rows_of(rows.group_by(key).aggregate([("amount", "sum")]))

    def look_up(at: str, key: str) -> Rows:
        files = DeltaTable(at).to_pyarrow_dataset(file_pruning_predicate=f"id = {key}")
        return rows_of(files.to_table(filter=pc.field("id") == int(key)))

    return {
        "detail": lambda at: [[DeltaTable(at).get_add_actions().num_rows]],
        "count": count,
        "sum": sum_by,
        "lookup": look_up,
    }


def polars_reads() -> Reads:
    import polars as pl

    def collect(frame: pl.LazyFrame) -> Rows:
        return [[*row] for row in frame.collect(engine="streaming").rows()]

    def sum_by(at: str, key: str) -> Rows:
        return collect(pl.scan_delta(at).group_by(key).agg(pl.sum("amount")))

    def look_up(at: str, key: str) -> Rows:
        return collect(pl.scan_delta(at).filter(pl.col("id") == int(key)))

    return {
        "sum": sum_by,
        "lookup": look_up,
        "head": lambda at: collect(pl.scan_delta(at).head(HEAD)),
    }


ENGINES = {
    "deltalake": datafusion_reads,
    "deltalake+pyarrow": pyarrow_reads,
    "polars": polars_reads,
}

match sys.argv[1:]:
    case ["sales", location, rows, *columns]:
        make_sales(location, int(rows), *columns)
    case ["wide", location, rows]:
        make_wide(location, int(rows))
    case ["files", location, files]:
        make_files(location, int(files))
    case ["log", location, files, checkpoint, *columns]:
        make_log(location, int(files), int(checkpoint), *columns)
    case [engine, read, *args] if engine in ENGINES:
        measure(ENGINES[engine]()[read], *args)
    case unknown:
        sys.exit(f"unknown arguments: {unknown}")
