package flinkstream;

import java.util.List;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** What one message says about one source table. */
sealed interface Event {
  TableName table();

  /**
   * Changed rows.
   *
   * @param shardName the table's full name, which tells its rows apart in a merged table
   * @param position null unless the message has a position in the source's log
   */
  record Rows(
      TableName table,
      String shardName,
      TableSchema schema,
      List<RowChange> changes,
      LogPosition position)
      implements Event {}

  /** A statement that changes rows without a message for each. */
  record Statement(TableName table, String name) implements Event {}

  /** A delete has no {@code after}, and an insert or an update may have no {@code before}. */
  record RowChange(JsonNode before, JsonNode after) {}
}
