"""Copy a Parquet file's rows to a file in pyarrow's default form. Arguments: the two paths."""

import sys

import pyarrow.parquet as pq

pq.write_table(pq.read_table(sys.argv[1]), sys.argv[2], store_schema=False)
print("null")
