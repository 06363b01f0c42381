package flinkstream;

import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.charset.StandardCharsets;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** A UNIQUE KEY table in Doris, which turns changes into the lines of a load. */
final class DorisTable {
  /** In a merged table, this key column holds each row's source table. */
  static final String SHARD_COLUMN = "_cdc_shard";

  private static final String DELETE_SIGN = "__DORIS_DELETE_SIGN__";
  private static final String UNAVAILABLE_TEXT = "__debezium_unavailable_value";
  private static final Set<String> UNAVAILABLE_VALUES =
      Set.of(
          UNAVAILABLE_TEXT,
          Base64.getEncoder().encodeToString(UNAVAILABLE_TEXT.getBytes(StandardCharsets.UTF_8)),
          "[\"" + UNAVAILABLE_TEXT + "\"]");

  private final TableName name;
  private final Map<String, DorisColumn> columnsByName = new HashMap<>();

  DorisTable(TableName name, List<DorisColumn> columns) {
    this.name = name;
    columns.forEach(column -> columnsByName.put(normalizeName(column.name()), column));
  }

  List<TableSchema.Column> findNewColumns(TableSchema schema) {
    return schema.columns().stream().filter(column -> findColumn(column) == null).toList();
  }

  /** Returns the columns that get no value from a source table with this schema. */
  List<DorisColumn> findUnfedColumns(TableSchema schema) {
    Set<DorisColumn> fedColumns =
        schema.columns().stream().map(this::findColumn).collect(Collectors.toSet());
    return columnsByName.values().stream()
        .filter(column -> !fedColumns.contains(column) && !column.name().equals(SHARD_COLUMN))
        .toList();
  }

  /** An update that changes the table's key becomes a delete and an insert. */
  List<DorisRow> encode(Event.Rows event, Event.RowChange change, boolean appliesDeletes)
      throws IOException {
    var rows = new ArrayList<DorisRow>();
    if (appliesDeletes && removesKey(event, change)) {
      // Doris needs no other column, and one of them may be too long for it.
      Predicate<DorisColumn> isRequired = column -> column.isKey() || !column.isNullable();
      rows.add(buildRow(event, decodeValues(event, change.before(), isRequired), true));
    }
    if (change.after() != null) {
      rows.add(buildRow(event, decodeValues(event, change.after(), _ -> true), false));
    }
    return rows;
  }

  private boolean removesKey(Event.Rows event, Event.RowChange change) {
    if (change.before() == null || change.after() == null) {
      return change.before() != null;
    }
    Map<String, String> oldKey = decodeValues(event, change.before(), DorisColumn::isKey);
    return !oldKey.equals(decodeValues(event, change.after(), DorisColumn::isKey));
  }

  private DorisRow buildRow(Event.Rows event, Map<String, String> values, boolean isDelete)
      throws IOException {
    if (columnsByName.containsKey(SHARD_COLUMN)) {
      values.put(SHARD_COLUMN, event.shardName());
    }
    values.put(DELETE_SIGN, isDelete ? "1" : "0");
    return new DorisRow(name.database(), name.table(), Json.MAPPER.writeValueAsBytes(values));
  }

  /** Every value is text, so that no number passes through a double in Doris's JSON reader. */
  private Map<String, String> decodeValues(
      Event.Rows event, JsonNode row, Predicate<DorisColumn> isIncluded) {
    var values = new HashMap<String, String>();
    for (TableSchema.Column column : event.schema().columns()) {
      DorisColumn target = findColumn(column);
      if (!isIncluded.test(target)) {
        continue;
      }
      try {
        values.put(target.name(), target.convert(decodeValue(column, row.path(column.name()))));
      } catch (BadMessageException error) {
        throw describeBadValue(event, column, error.getMessage());
      } catch (IllegalArgumentException
          | IndexOutOfBoundsException
          | ArithmeticException
          | BufferUnderflowException
          | DateTimeException error) {
        throw describeBadValue(event, column, "the value is not a valid " + target.typeName());
      }
    }
    return values;
  }

  private static String decodeValue(TableSchema.Column column, JsonNode value) {
    if (value.isMissingNode()) {
      throw new BadMessageException("the row lacks it; the source must log full rows");
    }
    String text = value.isNull() ? null : column.type().decoder().apply(value);
    if (text != null && UNAVAILABLE_VALUES.contains(text)) {
      throw new BadMessageException("PostgreSQL did not log it; set REPLICA IDENTITY FULL");
    }
    return text;
  }

  private static BadMessageException describeBadValue(
      Event.Rows event, TableSchema.Column column, String reason) {
    return new BadMessageException(
        "column `" + column.name() + "` of " + event.table() + ": " + reason);
  }

  private DorisColumn findColumn(TableSchema.Column column) {
    return columnsByName.get(normalizeName(column.name()));
  }

  private static String normalizeName(String columnName) {
    return columnName.toLowerCase(Locale.ROOT);
  }
}
