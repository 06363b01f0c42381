package flinkstream;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Builds messages, and reads the rows that they become. */
final class Messages {
  private Messages() {}

  /** Takes JSON with {@code '} for a double quote, and a backtick for a single quote. */
  static KafkaMessage build(String value) {
    byte[] key = "{\"id\":1}".getBytes(StandardCharsets.UTF_8);
    byte[] bytes = value.replace('\'', '"').replace('`', '\'').getBytes(StandardCharsets.UTF_8);
    return new KafkaMessage("shop.orders", 0, 7, key, bytes);
  }

  /** Returns each row as {@code SIGN ID VALUE}, for a table with the columns id and v. */
  static List<String> load(MessageDecoder decoder, KafkaMessage message, String dorisType)
      throws IOException {
    var event = (Event.Rows) decoder.decode(message).orElseThrow();
    var table =
        new DorisTable(
            event.table(),
            List.of(
                DorisColumn.fromDescription("id", "int", true, true),
                DorisColumn.fromDescription("V", dorisType, false, true)));
    var rows = new ArrayList<String>();
    for (Event.RowChange change : event.changes()) {
      table.encode(event, change, true).forEach(row -> rows.add(formatRow(row)));
    }
    return rows;
  }

  private static String formatRow(DorisRow row) {
    var values = Json.parse(row.json(), 0);
    String id = values.get("id").asText();
    boolean isDelete = values.get("__DORIS_DELETE_SIGN__").asText().equals("1");
    return isDelete ? "- " + id : "+ " + id + " " + values.get("V").asText();
  }
}
