package flinkstream;

import flinkstream.TableSchema.ColumnType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Locale;
import java.util.function.Function;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;

/** Chooses how to read a column from its field in a Kafka Connect schema. */
record DebeziumTypes(ZoneId targetZone, boolean isPostgres) {
  private static final LocalDateTime EPOCH = LocalDate.EPOCH.atStartOfDay();
  /** PostgreSQL's negative scales arrive as larger numbers than this. */
  private static final int MAX_DECLARED_SCALE = 1023;

  private static final int MONEY_SCALE = 2;

  ColumnType chooseType(JsonNode field) {
    return switch (getLogicalName(field)) {
      case "Date" -> new ColumnType("DATE", days -> LocalDate.ofEpochDay(getLong(days)).toString());
      case "Timestamp" -> forDateTime(ChronoUnit.MILLIS);
      case "MicroTimestamp" -> forDateTime(ChronoUnit.MICROS);
      case "NanoTimestamp" -> forDateTime(ChronoUnit.NANOS);
      case "ZonedTimestamp" -> new ColumnType("DATETIME(6)", text -> formatIn(targetZone, text));
      case "IsoDate" -> new ColumnType("DATE", DebeziumTypes::stripZone);
      case "IsoTimestamp" ->
          new ColumnType("DATETIME(6)", text -> stripZone(text).replace('T', ' '));
      case "IsoTime" -> ColumnType.forText(DebeziumTypes::stripZone);
      case "Time" -> forTime(ChronoUnit.MILLIS);
      case "MicroTime" -> forTime(ChronoUnit.MICROS);
      case "NanoTime" -> forTime(ChronoUnit.NANOS);
      case "ZonedTime" -> ColumnType.forText(text -> text.asText().replace("Z", "+00"));
      case "MicroDuration" ->
          ColumnType.forUnsupported("it is approximate; set interval.handling.mode=string");
      case "Decimal" -> forDecimal(field);
      case "VariableScaleDecimal" ->
          ColumnType.forText(
              number -> formatDecimal(number.path("value"), number.path("scale").asInt()));
      case "Bits" -> forBits(field);
      case "Point" ->
          ColumnType.forText(isPostgres ? PostgresShapes::formatPoint : DebeziumTypes::formatShape);
      case "Geometry", "Geography" ->
          ColumnType.forText(
              isPostgres ? PostgresShapes::formatGeometry : DebeziumTypes::formatShape);
      case "Circle" -> ColumnType.forText(PostgresShapes::formatCircle);
      case "Line" -> ColumnType.forText(PostgresShapes::formatLine);
      default -> chooseByWireType(field);
    };
  }

  private ColumnType chooseByWireType(JsonNode field) {
    return switch (field.path("type").asText()) {
      case "boolean" -> new ColumnType("BOOLEAN", flag -> flag.asBoolean() ? "1" : "0");
      case "int8", "int16", "int32" -> new ColumnType("INT", JsonNode::asText);
      case "int64" ->
          isUnsignedBigint(field)
              ? new ColumnType("LARGEINT", number -> Long.toUnsignedString(getLong(number)))
              : new ColumnType("BIGINT", JsonNode::asText);
      case "float" -> new ColumnType("FLOAT", JsonNode::asText);
      case "double" -> new ColumnType("DOUBLE", JsonNode::asText);
      case "string" -> ColumnType.forText(JsonNode::asText);
      case "bytes" -> forBytes(field);
      case "array" -> forArray(field.path("items"));
      case "map" -> ColumnType.forText(JsonNode::toString);
      default -> ColumnType.forUnsupported("its Connect type is not supported");
    };
  }

  private static ColumnType forDateTime(ChronoUnit unit) {
    return new ColumnType(
        "DATETIME(6)", count -> Values.formatDateTime(EPOCH.plus(getLong(count), unit)));
  }

  private static ColumnType forTime(ChronoUnit unit) {
    return ColumnType.forText(count -> Values.formatTime(Duration.of(getLong(count), unit)));
  }

  private static ColumnType forDecimal(JsonNode field) {
    int declaredScale = getParameter(field, "scale").asInt();
    int scale =
        declaredScale == 0 && getSourceType(field).equals("MONEY") ? MONEY_SCALE : declaredScale;
    Function<JsonNode, String> decoder = number -> formatDecimal(number, scale);
    if (isUnsignedBigint(field)) {
      return new ColumnType("LARGEINT", decoder);
    }
    int precision = getParameter(field, "connect.decimal.precision").asInt(Integer.MAX_VALUE);
    return ColumnType.forDecimal(precision, scale, decoder);
  }

  private static ColumnType forBits(JsonNode field) {
    int bitCount = getParameter(field, "length").asInt();
    if (getSourceType(field).equals("VARBIT") || bitCount == Integer.MAX_VALUE) {
      return ColumnType.forUnsupported("the message does not give the length of a `bit varying`");
    }
    return forPaddedBytes(Math.ceilDiv(bitCount, Byte.SIZE));
  }

  private ColumnType forBytes(JsonNode field) {
    String sourceType = getSourceType(field);
    // include.unknown.datatypes sends the server's text as bytes.
    if (isPostgres && !sourceType.isEmpty() && !sourceType.equals("BYTEA")) {
      return ColumnType.forText(text -> new String(decodeBase64(text), StandardCharsets.UTF_8));
    }
    // The binlog leaves out the trailing zeros of a BINARY value.
    int length = getParameter(field, "__debezium.source.column.length").asInt(1);
    return forPaddedBytes(sourceType.equals("BINARY") ? length : 0);
  }

  private static ColumnType forPaddedBytes(int minLength) {
    return ColumnType.forText(text -> Values.formatBytes(decodeBase64(text), minLength));
  }

  /** Returns a type that gives a JSON array of the texts that PostgreSQL prints for the items. */
  private ColumnType forArray(JsonNode itemField) {
    Function<JsonNode, String> itemDecoder = chooseItemDecoder(itemField);
    return ColumnType.forText(
        items -> {
          ArrayNode texts = Json.MAPPER.createArrayNode();
          items.forEach(item -> texts.add(item.isNull() ? null : itemDecoder.apply(item)));
          return texts.toString();
        });
  }

  private Function<JsonNode, String> chooseItemDecoder(JsonNode field) {
    String logicalName = getLogicalName(field);
    return switch (logicalName.isEmpty() ? field.path("type").asText() : logicalName) {
      case "boolean" -> flag -> flag.asBoolean() ? "t" : "f";
      case "bytes" -> text -> "\\x" + HexFormat.of().formatHex(decodeBase64(text));
      case "ZonedTimestamp" -> text -> formatIn(ZoneOffset.UTC, text) + "+00";
      default -> chooseType(field).decoder();
    };
  }

  /** Returns the bytes that MySQL stores for the shape. */
  private static String formatShape(JsonNode shape) {
    byte[] wellKnownBinary = decodeBase64(shape.path("wkb"));
    ByteBuffer stored = ByteBuffer.allocate(Integer.BYTES + wellKnownBinary.length);
    stored.order(ByteOrder.LITTLE_ENDIAN).putInt(shape.path("srid").asInt()).put(wellKnownBinary);
    return Values.formatBytes(stored.array(), 0);
  }

  private static String formatDecimal(JsonNode value, int scale) {
    if (value.isNumber()) {
      return value.decimalValue().toPlainString();
    }
    var decimal = new BigDecimal(new BigInteger(decodeBase64(value)), scale);
    return (scale > MAX_DECLARED_SCALE ? decimal.stripTrailingZeros() : decimal).toPlainString();
  }

  private static String formatIn(ZoneId zone, JsonNode instant) {
    OffsetDateTime parsed = OffsetDateTime.parse(instant.asText());
    return Values.formatDateTime(parsed.atZoneSameInstant(zone).toLocalDateTime());
  }

  private static String stripZone(JsonNode text) {
    return text.asText().replace("Z", "");
  }

  private static long getLong(JsonNode number) {
    return Long.parseLong(number.asText());
  }

  private static byte[] decodeBase64(JsonNode text) {
    return Base64.getDecoder().decode(text.asText());
  }

  private static boolean isUnsignedBigint(JsonNode field) {
    return getSourceType(field).startsWith("BIGINT UNSIGNED");
  }

  private static String getLogicalName(JsonNode field) {
    String name = field.path("name").asText();
    return name.substring(name.lastIndexOf('.') + 1);
  }

  /** Returns the empty string unless the connector has column.propagate.source.type. */
  private static String getSourceType(JsonNode field) {
    return getParameter(field, "__debezium.source.column.type").asText().toUpperCase(Locale.ROOT);
  }

  private static JsonNode getParameter(JsonNode field, String name) {
    return field.path("parameters").path(name);
  }
}
