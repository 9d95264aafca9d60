"""Reflects and writes tables with SQLAlchemy."""

import os

import sqlalchemy as sa

engine = sa.create_engine(
    "databricks://token:{TARN_TOKEN}@{TARN_HOST}?http_path=/sql/1.0/warehouses/tarn&catalog=main&schema=shop".format(
        **os.environ
    ),
    connect_args={
        "_port": int(os.environ["TARN_PORT"]),
        "_tls_trusted_ca_file": os.environ["SSL_CERT_FILE"],
        "enable_telemetry": False,
    },
)

inspector = sa.inspect(engine)
assert inspector.get_schema_names() == ["default", "shop"]
assert inspector.get_table_names() == ["customers", "orders"]
assert inspector.get_view_names() == ["large"]
assert inspector.has_table("orders") and not inspector.has_table("nowhere")
assert inspector.get_table_comment("customers") == {"text": "who buys"}

metadata = sa.MetaData()
metadata.reflect(engine)
customers, orders = metadata.tables["customers"], metadata.tables["orders"]
assert [column.name for column in customers.primary_key] == ["id"]
assert (customers.c.id.nullable, customers.c.name.comment) == (False, "in full")
assert (orders.c.amount.type.precision, orders.c.amount.type.scale) == (10, 2)
assert [key.column for key in orders.foreign_keys] == [customers.c.id]

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("text", sa.String, comment="it's free"),
)
notes.create(engine)
with engine.begin() as connection:
    connection.execute(notes.insert(), [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}])
    connection.execute(notes.update().where(notes.c.id == 2).values(text="c"))
    assert connection.execute(sa.select(notes).order_by(notes.c.id)).all() == [
        (1, "a"),
        (2, "c"),
    ]
    joined = sa.select(customers.c.name).join(orders).where(orders.c.id == 10).limit(1)
    assert connection.scalar(joined) == "Zoë"
notes.drop(engine)
