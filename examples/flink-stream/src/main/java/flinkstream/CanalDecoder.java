package flinkstream;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/** Reads Canal's flat messages. */
final class CanalDecoder implements MessageDecoder {
  /** The clauses of an ALTER TABLE that can give existing rows other values, or remove them. */
  private static final Pattern ROW_CHANGING_CLAUSE =
      Pattern.compile(
          "(?i)\\b(AS|CHANGE|DEFAULT(?!\\s+NULL)|NOT\\s+NULL|PARTITION|PRIMARY|RENAME)\\b");

  private final CanalTypes types;
  private final Map<TableName, ParsedSchema> schemaByTable = new HashMap<>();

  private record ParsedSchema(JsonNode columnTypes, TableSchema schema) {}

  CanalDecoder(CanalTypes types) {
    this.types = types;
  }

  @Override
  public Optional<Event> decode(KafkaMessage message) {
    JsonNode root = Json.parse(message.value(), 0);
    String type = Json.getText(root, "type");
    if (root.path("isDdl").asBoolean() || type.equals("QUERY")) {
      return decodeStatement(root, type);
    }
    var table = new TableName(Json.getText(root, "database"), Json.getText(root, "table"));
    if (!root.path("data").isArray()) {
      throw new BadMessageException("its `data` is not an array");
    }
    var changes = new ArrayList<Event.RowChange>();
    for (JsonNode row : root.get("data")) {
      changes.add(decodeRow(type, row, root.path("old").path(changes.size())));
    }
    TableSchema schema = findSchema(table, root);
    return Optional.of(new Event.Rows(table, table.toString(), schema, changes, null));
  }

  private static Optional<Event> decodeStatement(JsonNode root, String type) {
    var table = new TableName(root.path("database").asText(), root.path("table").asText());
    boolean changesRows =
        switch (type) {
          case "ERASE", "RENAME", "TRUNCATE" -> true;
          case "ALTER" -> ROW_CHANGING_CLAUSE.matcher(root.path("sql").asText()).find();
          default -> false;
        };
    String name = type.equals("ERASE") ? "DROP" : type;
    return changesRows ? Optional.of(new Event.Statement(table, name)) : Optional.empty();
  }

  /** {@code oldValues} has only the columns that an update changed. */
  private static Event.RowChange decodeRow(String type, JsonNode row, JsonNode oldValues) {
    if (!(row instanceof ObjectNode values)) {
      throw new BadMessageException("an item of its `data` is not an object");
    }
    return switch (type) {
      case "INSERT" -> new Event.RowChange(null, values);
      case "DELETE" -> new Event.RowChange(values, null);
      case "UPDATE" -> {
        ObjectNode before = values.deepCopy();
        if (oldValues instanceof ObjectNode changedValues) {
          before.setAll(changedValues);
        }
        yield new Event.RowChange(before, values);
      }
      default -> throw new BadMessageException("its `type` is none of INSERT, UPDATE and DELETE");
    };
  }

  private TableSchema findSchema(TableName table, JsonNode root) {
    JsonNode columnTypes = Json.getObject(root, "mysqlType");
    ParsedSchema parsed = schemaByTable.get(table);
    if (parsed == null || !parsed.columnTypes().equals(columnTypes)) {
      parsed = new ParsedSchema(columnTypes, parseSchema(columnTypes, root.path("pkNames")));
      schemaByTable.put(table, parsed);
    }
    return parsed.schema();
  }

  private TableSchema parseSchema(JsonNode columnTypes, JsonNode keyNames) {
    var columns = new ArrayList<TableSchema.Column>();
    for (Map.Entry<String, JsonNode> column : columnTypes.properties()) {
      TableSchema.ColumnType type = types.chooseType(column.getValue().asText());
      // A column with a default is found in its ALTER TABLE statement.
      columns.add(new TableSchema.Column(column.getKey(), type, false));
    }
    List<String> key = new ArrayList<>();
    keyNames.forEach(name -> key.add(name.asText()));
    return new TableSchema(columns, key);
  }
}
