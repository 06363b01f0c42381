package flinkstream;

import java.io.IOException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Reads Debezium's envelopes, as JsonConverter writes them with schemas. */
final class DebeziumDecoder implements MessageDecoder {
  private static final Pattern BINLOG_NUMBER = Pattern.compile("\\.(\\d{1,7})$");
  private static final Pattern PREVIOUS_COMMIT = Pattern.compile("^\\[\"(\\d{1,18})\"");
  private static final int BINLOG_OFFSET_BITS = 39;

  private final ZoneId targetZone;
  private final Map<String, ParsedSchema> schemaByTopic = new HashMap<>();

  /** A schema is most of each message and seldom changes, so its bytes are only compared. */
  private record ParsedSchema(byte[] prefix, TableSchema schema) {
    boolean startsMessage(byte[] value) {
      return value.length > prefix.length
          && Arrays.equals(prefix, 0, prefix.length, value, 0, prefix.length);
    }
  }

  DebeziumDecoder(ZoneId targetZone) {
    this.targetZone = targetZone;
  }

  @Override
  public Optional<Event> decode(KafkaMessage message) {
    ParsedSchema parsed = schemaByTopic.get(message.topic());
    if (parsed == null || !parsed.startsMessage(message.value())) {
      parsed = parseSchema(message);
      schemaByTopic.put(message.topic(), parsed);
    }
    JsonNode payload = Json.parse(message.value(), parsed.prefix().length);
    if (isMetadata(payload)) {
      return Optional.empty();
    }
    return Optional.of(decodeEnvelope(payload, parsed.schema()));
  }

  /** Returns true for a tombstone, a heartbeat, a DDL statement or a transaction's boundary. */
  private static boolean isMetadata(JsonNode payload) {
    boolean isHeartbeat = payload.size() == 1 && payload.has("ts_ms");
    return payload.isNull() || isHeartbeat || payload.has("ddl") || payload.has("event_count");
  }

  private static Event decodeEnvelope(JsonNode payload, TableSchema schema) {
    String operation = Json.getText(payload, "op");
    JsonNode source = Json.getObject(payload, "source");
    String database = Json.getText(source, "db");
    boolean hasSchemaName = source.hasNonNull("schema");
    var table =
        new TableName(
            hasSchemaName ? Json.getText(source, "schema") : database,
            Json.getText(source, "table"));
    if (operation.equals("t")) {
      return new Event.Statement(table, "TRUNCATE");
    }
    JsonNode before = payload.hasNonNull("before") ? payload.get("before") : null;
    var change =
        switch (operation) {
          case "r", "c", "u" -> new Event.RowChange(before, Json.getObject(payload, "after"));
          case "d" -> new Event.RowChange(Json.getObject(payload, "before"), null);
          default -> throw new BadMessageException("its `op` is none of r, c, u, d and t");
        };
    String shardName = hasSchemaName ? database + "." + table : table.toString();
    LogPosition position = operation.equals("r") ? null : findPosition(source);
    return new Event.Rows(table, shardName, schema, List.of(change), position);
  }

  private static LogPosition findPosition(JsonNode source) {
    long timestamp = source.path("ts_ms").asLong();
    Matcher binlogNumber = BINLOG_NUMBER.matcher(source.path("file").asText());
    long binlogOffset = source.path("pos").asLong();
    if (binlogNumber.find() && binlogOffset > 0) {
      // `row` is left out, because the events of a compressed transaction share one offset.
      long event = (Long.parseLong(binlogNumber.group(1)) << BINLOG_OFFSET_BITS) + binlogOffset;
      return new LogPosition(event, event, 0, timestamp);
    }
    // The LSNs of concurrent transactions interleave, so only the previous commit orders them.
    Matcher previousCommit = PREVIOUS_COMMIT.matcher(source.path("sequence").asText());
    if (previousCommit.find() && source.hasNonNull("txId")) {
      long commitOrder = Long.parseLong(previousCommit.group(1));
      long lsn = source.path("lsn").asLong();
      return new LogPosition(source.get("txId").asLong(), commitOrder, lsn, timestamp);
    }
    return null;
  }

  private ParsedSchema parseSchema(KafkaMessage message) {
    JsonNode wrapper = Json.parse(message.value(), 0);
    byte[] prefix = Arrays.copyOf(message.value(), findPayloadOffset(message.value()));
    boolean isPostgres = wrapper.at("/payload/source/connector").asText().equals("postgresql");
    var types = new DebeziumTypes(targetZone, isPostgres);
    var columns = new ArrayList<TableSchema.Column>();
    for (JsonNode envelopeField : wrapper.at("/schema/fields")) {
      if (envelopeField.path("field").asText().equals("after")) {
        envelopeField.path("fields").forEach(field -> columns.add(describeColumn(field, types)));
      }
    }
    return new ParsedSchema(prefix, new TableSchema(columns, parseKeyNames(message.key())));
  }

  private static TableSchema.Column describeColumn(JsonNode field, DebeziumTypes types) {
    boolean hasImplicitValue = field.hasNonNull("default") || !field.path("optional").asBoolean();
    return new TableSchema.Column(
        Json.getText(field, "field"), types.chooseType(field), hasImplicitValue);
  }

  private static List<String> parseKeyNames(byte[] key) {
    var names = new ArrayList<String>();
    if (key != null) {
      JsonNode root = Json.parse(key, 0);
      JsonNode columns = root.has("schema") && root.has("payload") ? root.get("payload") : root;
      columns.fieldNames().forEachRemaining(names::add);
    }
    return names;
  }

  private static int findPayloadOffset(byte[] value) {
    try (JsonParser parser = Json.MAPPER.createParser(value)) {
      parser.nextToken();
      boolean startsWithSchema = "schema".equals(parser.nextFieldName());
      parser.nextToken();
      parser.skipChildren();
      if (!startsWithSchema || !"payload".equals(parser.nextFieldName())) {
        throw new BadMessageException(
            "it has no schema, which says what its numbers mean;"
                + " set value.converter.schemas.enable=true");
      }
      parser.nextToken();
      return (int) parser.currentTokenLocation().getByteOffset();
    } catch (IOException error) {
      throw new BadMessageException("it is not valid JSON");
    }
  }
}
