package flinkstream;

import flinkstream.TableSchema.ColumnType;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/**
 * Chooses how to read a column from its MySQL type. Canal writes every value as a string.
 *
 * @param serverZone the zone of Canal's JVM, in which it writes a TIMESTAMP
 */
record CanalTypes(ZoneId serverZone, ZoneId targetZone) {
  private static final Pattern NUMBER = Pattern.compile("\\d{1,9}");
  private static final Pattern LABEL = Pattern.compile("'((?:[^'\\\\]|''|\\\\.)*+)'");
  private static final int DEFAULT_DECIMAL_PRECISION = 10;

  /** {@code declaration} is such as {@code decimal(10,2) unsigned}. */
  ColumnType chooseType(String declaration) {
    String lowerCase = declaration.toLowerCase(Locale.ROOT);
    String name = lowerCase.split("[( ]", 2)[0];
    return switch (name) {
      case "bool", "boolean", "tinyint", "smallint", "mediumint", "year" ->
          new ColumnType("INT", JsonNode::asText);
      case "int", "integer" -> new ColumnType("BIGINT", JsonNode::asText);
      case "bigint" ->
          new ColumnType(lowerCase.contains("unsigned") ? "LARGEINT" : "BIGINT", JsonNode::asText);
      case "float" -> new ColumnType("FLOAT", JsonNode::asText);
      case "double", "real" -> new ColumnType("DOUBLE", JsonNode::asText);
      case "decimal", "numeric" ->
          ColumnType.forDecimal(
              getArgument(declaration, 0, DEFAULT_DECIMAL_PRECISION),
              getArgument(declaration, 1, 0),
              JsonNode::asText);
      case "date" -> forTemporal("DATE", UnaryOperator.identity());
      case "datetime" -> forTemporal("DATETIME(6)", UnaryOperator.identity());
      case "timestamp" -> forTemporal("DATETIME(6)", this::convertZone);
      case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "json", "time" ->
          ColumnType.forText(JsonNode::asText);
      case "binary" -> forBytes(getArgument(declaration, 0, 1));
      case "varbinary", "tinyblob", "blob", "mediumblob", "longblob" -> forBytes(0);
      case "geometry", "point", "linestring", "polygon", "geometrycollection" -> forBytes(0);
      case "multipoint", "multilinestring", "multipolygon", "geomcollection" -> forBytes(0);
      case "bit" -> forBits(getArgument(declaration, 0, 1));
      case "enum" -> forEnum(parseLabels(declaration));
      case "set" -> forSet(parseLabels(declaration));
      default -> ColumnType.forUnsupported("Canal has no exact text for the type " + name);
    };
  }

  /** Doris has no zero date, so it becomes NULL. */
  private static ColumnType forTemporal(String dorisType, UnaryOperator<String> converter) {
    return new ColumnType(
        dorisType,
        text -> text.asText().startsWith("0000-00-00") ? null : converter.apply(text.asText()));
  }

  private String convertZone(String text) {
    LocalDateTime serverTime = LocalDateTime.parse(text.replace(' ', 'T'));
    return Values.formatDateTime(
        serverTime.atZone(serverZone).withZoneSameInstant(targetZone).toLocalDateTime());
  }

  /** Each character is one byte. */
  private static ColumnType forBytes(int minLength) {
    return ColumnType.forText(
        text -> {
          if (!StandardCharsets.ISO_8859_1.newEncoder().canEncode(text.asText())) {
            throw new BadMessageException("Canal has decoded its bytes as text");
          }
          return Values.formatBytes(text.asText().getBytes(StandardCharsets.ISO_8859_1), minLength);
        });
  }

  /** Returns a type that gives the same text as Debezium's bits. */
  private static ColumnType forBits(int bitCount) {
    if (bitCount == 1) {
      return new ColumnType("BOOLEAN", JsonNode::asText);
    }
    return ColumnType.forText(
        number -> {
          ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
          bytes.putLong(parseMask(number));
          int byteCount = Math.ceilDiv(bitCount, Byte.SIZE);
          return Values.formatBytes(Arrays.copyOf(bytes.array(), byteCount), 0);
        });
  }

  /** The value is a label's number, from one. Zero is MySQL's empty string for a bad label. */
  private static ColumnType forEnum(List<String> labels) {
    return ColumnType.forText(
        text -> {
          int number = Integer.parseInt(text.asText());
          return number == 0 ? "" : labels.get(number - 1);
        });
  }

  private static ColumnType forSet(List<String> labels) {
    return ColumnType.forText(
        number -> {
          long mask = parseMask(number);
          return IntStream.range(0, Long.SIZE)
              .filter(index -> (mask >>> index & 1) == 1)
              .mapToObj(labels::get)
              .collect(Collectors.joining(","));
        });
  }

  /** A mask of 64 bits comes signed or unsigned. */
  private static long parseMask(JsonNode number) {
    return new BigInteger(number.asText()).longValue();
  }

  private static List<String> parseLabels(String declaration) {
    return LABEL
        .matcher(declaration)
        .results()
        .map(label -> label.group(1).replaceAll("'(')|\\\\(.)", "$1$2"))
        .toList();
  }

  private static int getArgument(String declaration, int index, int defaultValue) {
    List<String> arguments = NUMBER.matcher(declaration).results().map(MatchResult::group).toList();
    return index < arguments.size() ? Integer.parseInt(arguments.get(index)) : defaultValue;
  }
}
