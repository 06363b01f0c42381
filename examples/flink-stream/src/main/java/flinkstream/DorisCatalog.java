package flinkstream;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Reads and changes the definitions of Doris tables. */
record DorisCatalog(StatementRunner runner, Map<String, String> tableProperties)
    implements Serializable {
  private static final Set<String> NON_KEY_TYPES = Set.of("STRING", "FLOAT", "DOUBLE");
  private static final String TEXT_KEY_TYPE = "VARCHAR(65533)";

  /** Runs SQL on Doris. */
  interface StatementRunner extends Serializable {
    /** Returns the rows of the result, each as an array. */
    JsonNode execute(String statement) throws IOException, InterruptedException;
  }

  Optional<DorisTable> findTable(TableName name) throws IOException, InterruptedException {
    String query =
        "SELECT TABLE_NAME FROM information_schema.tables"
            + (" WHERE TABLE_SCHEMA = " + quoteText(name.database()))
            + (" AND TABLE_NAME = " + quoteText(name.table()));
    return runner.execute(query).isEmpty() ? Optional.empty() : Optional.of(describeTable(name));
  }

  DorisTable describeTable(TableName name) throws IOException, InterruptedException {
    var columns = new ArrayList<DorisColumn>();
    for (JsonNode row : runner.execute("DESC " + quoteTable(name))) {
      boolean isNullable = row.path(2).asText().equalsIgnoreCase("yes");
      boolean isKey = row.path(3).asText().equalsIgnoreCase("true");
      columns.add(
          DorisColumn.fromDescription(
              row.path(0).asText(), row.path(1).asText(), isKey, isNullable));
    }
    return new DorisTable(name, columns);
  }

  void createTable(TableName name, TableSchema schema, boolean hasShardColumn)
      throws IOException, InterruptedException {
    var key = new ArrayList<String>();
    var definitions = new ArrayList<String>();
    for (String keyName : schema.key()) {
      for (TableSchema.Column column : schema.columns()) {
        if (column.name().equals(keyName)) {
          String type = column.type().dorisType();
          key.add(quoteName(keyName));
          definitions.add(
              defineColumn(keyName, NON_KEY_TYPES.contains(type) ? TEXT_KEY_TYPE : type));
        }
      }
    }
    if (hasShardColumn) {
      key.add(quoteName(DorisTable.SHARD_COLUMN));
      definitions.add(defineColumn(DorisTable.SHARD_COLUMN, TEXT_KEY_TYPE));
    }
    schema.columns().stream()
        .filter(column -> !schema.key().contains(column.name()))
        .forEach(column -> definitions.add(defineColumn(column)));

    String keyList = String.join(", ", key);
    runner.execute("CREATE DATABASE IF NOT EXISTS " + quoteName(name.database()));
    runner.execute(
        ("CREATE TABLE IF NOT EXISTS " + quoteTable(name))
            + (" (" + String.join(", ", definitions) + ") UNIQUE KEY(" + keyList + ")")
            + (" DISTRIBUTED BY HASH(" + keyList + ") BUCKETS AUTO")
            + (" PROPERTIES ('enable_unique_key_merge_on_write' = 'true'" + formatProperties())
            + ")");
  }

  void addColumns(TableName name, List<TableSchema.Column> columns)
      throws IOException, InterruptedException {
    for (TableSchema.Column column : columns) {
      runner.execute("ALTER TABLE " + quoteTable(name) + " ADD COLUMN " + defineColumn(column));
    }
  }

  private String formatProperties() {
    return tableProperties.entrySet().stream()
        .map(entry -> ", " + quoteText(entry.getKey()) + " = " + quoteText(entry.getValue()))
        .collect(Collectors.joining());
  }

  private static String defineColumn(TableSchema.Column column) {
    return defineColumn(column.name(), column.type().dorisType());
  }

  private static String defineColumn(String name, String type) {
    return quoteName(name) + " " + type + " NULL";
  }

  private static String quoteTable(TableName name) {
    return quoteName(name.database()) + "." + quoteName(name.table());
  }

  private static String quoteName(String name) {
    return "`" + name.replace("`", "``") + "`";
  }

  private static String quoteText(String text) {
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'";
  }
}
