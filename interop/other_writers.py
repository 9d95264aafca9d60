"""What Spark makes of Parquet files, and files that only Spark can write."""

from pyspark.sql import SparkSession

# Each type that a variant can hold, which JSON alone would not show.
VARIANTS = """
    1Y; 300S; 70000; 5000000000L; 1.5F; 1.5D; -0.0D; double('NaN'); 0.10BD; 12345678901.25BD;
    1234567890123456789012.125BD; true; 'é'; repeat('long ', 40); ''; X'00FF'; DATE '0001-01-01';
    TIMESTAMP '2020-01-02 03:04:05.678901'; TIMESTAMP_NTZ '2020-01-02 03:04:05.678901';
    parse_json('null'); parse_json('{"":1,"a":{"b":null},"A":[[],{}]}'); array(1.5D, NULL)
"""


def rows(spark: SparkSession, path: str) -> list[str] | None:
    """Return the rows of Parquet files as sorted JSON, or None if Spark refuses them."""
    for vectorized in ("true", "false"):
        session = spark.newSession()
        session.conf.set("spark.sql.parquet.enableVectorizedReader", vectorized)
        try:
            found = (
                session.read.parquet(path).selectExpr("to_json(struct(*))").collect()
            )
            return sorted(row[0] for row in found)
        except Exception:  # noqa: BLE001, S112 (Py4J has no narrower class for them all)
            continue
    return None


def write_legacy(spark: SparkSession, path: str, zone: str, timestamps: str) -> None:
    """Write ancient dates and times as Spark 2 would have, in a time zone."""
    session = spark.newSession()
    for setting, value in {
        "spark.sql.session.timeZone": zone,
        "spark.sql.parquet.outputTimestampType": timestamps,
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.writeLegacyFormat": "true",
    }.items():
        session.conf.set(setting, value)
    session.sql("""
        SELECT id, d, t, array(named_struct('d', d)) AS a, map(d, array(t)) AS m
        FROM (
            SELECT id, date_add(DATE '0001-01-01', days) AS d,
                timestampadd(MINUTE, int(id * 37 % 1440), timestamp(d)) AS t
            FROM (SELECT id, int(if(id = 0, 3652058, (id - 1) * 353)) AS days FROM range(2000))
        )""").write.mode("append").parquet(path)


def write_variants(spark: SparkSession, path: str, shredding: str) -> None:
    """Write a table with a row for each of VARIANTS, and one of NULL. Each has its own file."""
    values = [f"CAST({value} AS VARIANT)" for value in VARIANTS.split(";")] + ["NULL"]
    selects = [f"SELECT {i} AS id, {value} AS v" for i, value in enumerate(values)]
    spark.sql(f"""
        CREATE TABLE delta.`{path}` USING delta
        TBLPROPERTIES (delta.enableVariantShredding = {shredding})
        AS SELECT id, v, array(v) AS a FROM ({" UNION ALL ".join(selects)})""")


def write_vectors(spark: SparkSession, path: str) -> None:
    """Write a table with one of Spark ML's vectors. Its Python side would need NumPy."""
    frame = spark.sql("SELECT 1 AS id, array(1D, 2D) AS v")._jdf
    vector = spark._jvm.org.apache.spark.ml.functions.array_to_vector(frame.col("v"))
    writer = frame.withColumn("v", vector).write().format("delta")
    writer.option("delta.columnMapping.mode", "name").save(path)
