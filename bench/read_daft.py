"""The reads of read_peer.py in Daft, which has an environment of its own. S3 only."""

import os
import sys

import daft
import deltalake  # noqa: F401 (Daft would import it on the clock)
from daft.io import IOConfig, S3Config
from reading import HEAD, Reads, Rows, measure, rows_of

STORE = S3Config(
    endpoint_url=os.environ["AWS_ENDPOINT_URL"],
    region_name=os.environ["AWS_REGION"],
    key_id=os.environ["AWS_ACCESS_KEY_ID"],
    access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
    use_ssl=False,
)


def scan(at: str) -> daft.DataFrame:
    return daft.read_deltalake(at, io_config=IOConfig(s3=STORE))


def sum_by(at: str, key: str) -> Rows:
    return rows_of(scan(at).groupby(key).sum("amount").to_arrow())


def look_up(at: str, key: str) -> Rows:
    return rows_of(scan(at).where(daft.col("id") == int(key)).to_arrow())


def head(at: str) -> Rows:
    return rows_of(scan(at).limit(HEAD).to_arrow())


READS: Reads = {"sum": sum_by, "lookup": look_up, "head": head}

# Daft would start its runner on the clock.
daft.from_pydict({"id": [1]}).sum("id").to_arrow()
measure(READS[sys.argv[1]], *sys.argv[2:])
