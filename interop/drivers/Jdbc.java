import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Drives a server with Databricks' JDBC driver. */
public class Jdbc {
  public static void main(String[] args) throws Exception {
    String url = "jdbc:databricks://" + System.getenv("TARN_URL").substring("http://".length())
        + ";ssl=0;httpPath=/sql/1.0/warehouses/tarn;ConnCatalog=main;ConnSchema=shop;EnableTelemetry=0;AuthMech=3";
    try (Connection connection = DriverManager.getConnection(url, "token", System.getenv("TARN_TOKEN"))) {
      query(connection);
      describe(connection.getMetaData());
    }
    System.out.println("all passed");
    System.exit(0);
  }

  static void query(Connection connection) throws SQLException {
    Statement statement = connection.createStatement();
    expect("[10 12.50 [\"a\",\"b\"], 11 null null]", statement.executeQuery("SELECT * FROM orders ORDER BY id"), "id", "amount", "tags");

    PreparedStatement prepared = connection.prepareStatement("SELECT ? a, ? b, ? c, ? d");
    prepared.setString(1, "it's");
    prepared.setBigDecimal(2, new BigDecimal("1.25"));
    prepared.setNull(3, Types.INTEGER);
    prepared.setDate(4, java.sql.Date.valueOf("2025-01-31"));
    expect("[it's 1.25 null 2025-01-31]", prepared.executeQuery(), "a", "b", "c", "d");
    equal(2, statement.executeUpdate("UPDATE customers SET name = name"));

    long sum = 0;
    for (ResultSet rows = statement.executeQuery("SELECT id FROM range(1500000)"); rows.next(); ) {
      sum += rows.getLong(1);
    }
    equal(1500000L * 1499999 / 2, sum);

    try {
      statement.executeQuery("SELECT * FROM nowhere");
      throw new AssertionError("a missing table was read");
    } catch (SQLException refusal) {
      equal("42P01", refusal.getSQLState());
    }
  }

  static void describe(DatabaseMetaData metadata) throws SQLException {
    expect("[main]", metadata.getCatalogs(), "TABLE_CAT");
    expect("[main shop]", metadata.getSchemas("main", "sh%"), "TABLE_CATALOG", "TABLE_SCHEM");
    expect("[customers who buys]", metadata.getTables(null, "shop", "c_st%", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS");
    expect("[]", metadata.getTables("nowhere", null, null, null), "TABLE_NAME");
    expect("[amount 3 10 2]", metadata.getColumns("main", "shop", "orders", "am%"), "COLUMN_NAME", "DATA_TYPE", "COLUMN_SIZE", "DECIMAL_DIGITS");
    expect("[id NO 1, name YES 2]", metadata.getColumns("main", "shop", "customers", null), "COLUMN_NAME", "IS_NULLABLE", "ORDINAL_POSITION");
    expect("[id customers_pk]", metadata.getPrimaryKeys("main", "shop", "customers"), "COLUMN_NAME", "PK_NAME");
    expect("[customers id customer]", metadata.getImportedKeys("main", "shop", "orders"), "PKTABLE_NAME", "PKCOLUMN_NAME", "FKCOLUMN_NAME");
    expect("[twice]", metadata.getFunctions("main", "shop", "tw%"), "FUNCTION_NAME");
  }

  static void expect(String wanted, ResultSet rows, String... columns) throws SQLException {
    List<String> found = new ArrayList<>();
    while (rows.next()) {
      StringJoiner row = new StringJoiner(" ");
      for (String column : columns) {
        row.add(rows.getString(column));
      }
      found.add(row.toString());
    }
    equal(wanted, found.toString());
  }

  static void equal(Object wanted, Object found) {
    if (!wanted.equals(found)) {
      throw new AssertionError("wanted " + wanted + ", found " + found);
    }
  }
}
