// Drives a server with Databricks' driver for Node.js.
const assert = require("node:assert/strict");
const { DBSQLClient } = require("@databricks/sql");

async function rows(started) {
  const operation = await started;
  const all = await operation.fetchAll();
  await operation.close();
  return all;
}

async function main() {
  const { TARN_HOST: host, TARN_PORT: port, TARN_TOKEN: token } = process.env;
  const client = await new DBSQLClient().connect({ host, port: Number(port), token, path: "/sql/1.0/warehouses/tarn", telemetryEnabled: false });
  const session = await client.openSession({ initialCatalog: "main", initialSchema: "shop" });
  const query = (text, options) => rows(session.executeStatement(text, options));
  const column = async (name, started) => (await rows(started)).map((row) => row[name]);

  assert.deepEqual(await query("SELECT id, amount, placed, tags FROM orders ORDER BY id"), [
    { id: 10, amount: 12.5, placed: new Date("2025-01-31T12:00:00.123Z"), tags: ["a", "b"] },
    { id: 11, amount: null, placed: null, tags: null },
  ]);
  assert.deepEqual(await query("SELECT name FROM customers WHERE id = :id", { namedParameters: { id: 1 } }), [{ name: "Zoë" }]);
  assert.deepEqual(await query("SELECT ? a, ? b", { ordinalParameters: ["it's", true] }), [{ a: "it's", b: true }]);
  const ids = await column("id", session.executeStatement("SELECT id FROM range(700000)"));
  assert.equal(ids.reduce((sum, id) => sum + id), (700000 * 699999) / 2);
  await assert.rejects(query("SELECT * FROM nowhere"), /TABLE_OR_VIEW_NOT_FOUND/);

  const shop = { catalogName: "main", schemaName: "shop" };
  assert.deepEqual(await column("TABLE_CAT", session.getCatalogs()), ["main"]);
  assert.deepEqual(await column("TABLE_NAME", session.getTables({ ...shop, tableTypes: ["VIEW"] })), ["large"]);
  assert.deepEqual(await column("TABLE_TYPE", session.getTableTypes()), ["TABLE", "VIEW"]);
  assert.deepEqual(await column("COLUMN_NAME", session.getColumns({ ...shop, tableName: "cust%" })), ["id", "name"]);
  assert.deepEqual(await column("FUNCTION_NAME", session.getFunctions({ ...shop, functionName: "%" })), ["twice"]);
  assert.deepEqual(await column("PK_NAME", session.getPrimaryKeys({ ...shop, tableName: "customers" })), ["customers_pk"]);
  assert.ok((await column("TYPE_NAME", session.getTypeInfo())).includes("DECIMAL"));
  assert.equal((await session.getInfo(13)).getValue(), "Tarn");

  const endless = await session.executeStatement("SELECT sum(id % 7) FROM range(1000000000000)");
  await endless.cancel();
  await session.close();
  await client.close();
  console.log("all passed");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
