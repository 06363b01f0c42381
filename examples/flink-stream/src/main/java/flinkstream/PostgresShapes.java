package flinkstream;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** PostgreSQL's own texts for the shapes that Debezium has converted. */
final class PostgresShapes {
  private static final int WKB_POLYGON = 3;

  /** PostgreSQL prints a double with an exponent outside this range. */
  private static final int MIN_PLAIN_EXPONENT = -4;

  private static final int MAX_PLAIN_EXPONENT = 14;

  private PostgresShapes() {}

  static String formatPoint(JsonNode point) {
    return formatCoordinates(point.path("x").asDouble(), point.path("y").asDouble());
  }

  static String formatLine(JsonNode line) {
    List<String> coefficients =
        Stream.of("a", "b", "c").map(name -> formatNumber(line.path(name).asDouble())).toList();
    return "{" + String.join(",", coefficients) + "}";
  }

  static String formatCircle(JsonNode circle) {
    String radius = formatNumber(circle.path("radius").asDouble());
    return "<" + formatPoint(circle.path("center")) + "," + radius + ">";
  }

  /** Takes a PostGIS value, or a box, lseg, path or polygon, which its extensions name. */
  static String formatGeometry(JsonNode shape) {
    byte[] binary = Base64.getDecoder().decode(shape.path("wkb").asText());
    if (!shape.at("/extensions/type").isTextual()) {
      return HexFormat.of().withUpperCase().formatHex(binary);
    }
    List<String> points = readPoints(ByteBuffer.wrap(binary));
    return switch (shape.at("/extensions/type").asText()) {
      case "box" -> points.get(0) + "," + points.get(2);
      // Debezium has repeated the first point at the end.
      case "polygon" -> "(" + joinPoints(points, Math.max(points.size() - 1, 1)) + ")";
      default -> {
        String list = joinPoints(points, points.size());
        yield shape.at("/extensions/closed").asBoolean() ? "(" + list + ")" : "[" + list + "]";
      }
    };
  }

  private static String joinPoints(List<String> points, int pointCount) {
    return String.join(",", points.subList(0, pointCount));
  }

  /** Reads the well-known binary of a line string, or of a polygon with one ring. */
  private static List<String> readPoints(ByteBuffer binary) {
    binary.order(binary.get() == 1 ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN);
    boolean hasRingCount = binary.getInt() == WKB_POLYGON;
    if (hasRingCount) {
      binary.getInt();
    }
    var points = new ArrayList<String>();
    for (int remainingCount = binary.getInt(); remainingCount > 0; remainingCount--) {
      points.add(formatCoordinates(binary.getDouble(), binary.getDouble()));
    }
    return points;
  }

  private static String formatCoordinates(double x, double y) {
    return "(" + formatNumber(x) + "," + formatNumber(y) + ")";
  }

  private static String formatNumber(double value) {
    BigDecimal number = BigDecimal.valueOf(value).stripTrailingZeros();
    int exponent = number.precision() - number.scale() - 1;
    if (exponent >= MIN_PLAIN_EXPONENT && exponent <= MAX_PLAIN_EXPONENT) {
      return number.toPlainString();
    }
    return String.format(Locale.ROOT, "%." + (number.precision() - 1) + "e", number);
  }
}
