import io.trino.tpcds.Results;
import io.trino.tpcds.Session;
import io.trino.tpcds.Table;
import io.trino.tpcds.column.Column;
import io.trino.tpcds.column.ColumnType;
import java.io.BufferedWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;

/** Writes each table of TPC-DS, at a scale, to a directory as NAME.csv. Prints each name and its columns. */
public final class TpcdsData {
    public static void main(String[] args) throws IOException {
        Session session = Session.getDefaultSession().withScale(Double.parseDouble(args[1]));
        for (Table table : Table.getBaseTables()) {
            if (table == Table.DBGEN_VERSION) {
                continue;
            }
            try (BufferedWriter out = Files.newBufferedWriter(Path.of(args[0], table.getName() + ".csv"))) {
                for (List<List<String>> rows : Results.constructResults(table, session.withTable(table))) {
                    out.write(rows.get(0).stream().map(value -> Objects.toString(value, "")).collect(Collectors.joining("|")) + "\n");
                }
            }
            System.out.println(table.getName() + " " + Arrays.stream(table.getColumns()).map(TpcdsData::declare).collect(Collectors.joining(", ")));
        }
    }

    private static String declare(Column column) {
        ColumnType type = column.getType();
        // Spark's queries use the name that this column had in an earlier version of the benchmark.
        return column.getName().replace("c_last_review_date_sk", "c_last_review_date") + " " + switch (type.getBase()) {
            case INTEGER, IDENTIFIER -> "INT";
            case DATE -> "DATE";
            case DECIMAL -> "DECIMAL(" + type.getPrecision().get() + "," + type.getScale().get() + ")";
            default -> "STRING";
        };
    }
}
