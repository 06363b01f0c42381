package flinkstream;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A column of a Doris table. It rejects a value that Doris would cut, round or reject.
 *
 * @param length the first number in the type's parentheses, or zero
 * @param scale the second number, or zero
 */
record DorisColumn(
    String name, String typeName, int length, int scale, boolean isKey, boolean isNullable) {
  private static final Pattern TYPE =
      Pattern.compile("(\\w+?)(?:v\\d)?\\b(?:\\((\\d+)(?:, *(\\d+))?\\))?.*");

  /** The default of the BE's string_type_length_soft_limit_bytes. */
  private static final int MAX_STRING_BYTES = 1024 * 1024;

  private static final int MAX_YEAR = 9999;
  private static final int NANOSECOND_DIGITS = 9;

  /** {@code type} is as DESC prints it. */
  static DorisColumn fromDescription(String name, String type, boolean isKey, boolean isNullable) {
    Matcher parts = TYPE.matcher(type.toLowerCase(Locale.ROOT));
    if (!parts.matches()) {
      throw new IllegalArgumentException("cannot read the Doris type " + type);
    }
    int length = parts.group(2) == null ? 0 : Integer.parseInt(parts.group(2));
    int scale = parts.group(3) == null ? 0 : Integer.parseInt(parts.group(3));
    return new DorisColumn(name, parts.group(1), length, scale, isKey, isNullable);
  }

  /** Returns the text to load for {@code value}, which may be null. */
  String convert(String value) {
    if (value == null ? !isNullable : !canHold(value)) {
      String description = value == null ? "NULL" : "the value";
      throw new BadMessageException(description + " does not fit its Doris column of " + typeName);
    }
    // Doris parses a FLOAT as a double first, which would round the shortest text twice.
    boolean isFloat = value != null && typeName.equals("float");
    return isFloat ? Double.toString(Float.parseFloat(value)) : value;
  }

  private boolean canHold(String value) {
    return switch (typeName) {
      case "boolean" -> value.equals("0") || value.equals("1");
      case "tinyint" -> fitsBits(value, Byte.SIZE);
      case "smallint" -> fitsBits(value, Short.SIZE);
      case "int" -> fitsBits(value, Integer.SIZE);
      case "bigint" -> fitsBits(value, Long.SIZE);
      case "largeint" -> fitsBits(value, 2 * Long.SIZE);
      case "float" -> Float.isFinite(Float.parseFloat(value));
      case "double" -> Double.isFinite(Double.parseDouble(value));
      case "decimal" -> fitsDecimal(new BigDecimal(value).stripTrailingZeros());
      case "date" -> fitsCalendar(LocalDate.parse(value));
      case "datetime" -> fitsDateTime(value);
      // A CHAR is read back up to its first NUL.
      case "char" -> fitsBytes(value, length) && value.indexOf('\0') < 0;
      case "varchar" -> fitsBytes(value, length);
      case "string", "text" -> fitsBytes(value, MAX_STRING_BYTES);
      // The load is strict, so it fails on any other value that Doris cannot convert.
      default -> true;
    };
  }

  private static boolean fitsBits(String value, int bitCount) {
    return new BigInteger(value).bitLength() < bitCount;
  }

  private boolean fitsDecimal(BigDecimal value) {
    int wholeDigitCount = value.signum() == 0 ? 0 : value.precision() - value.scale();
    return value.scale() <= scale && wholeDigitCount <= length - scale;
  }

  private static boolean fitsCalendar(LocalDate value) {
    return value.getYear() >= 0 && value.getYear() <= MAX_YEAR;
  }

  private boolean fitsDateTime(String value) {
    boolean hasTime = value.indexOf(' ') >= 0;
    var parsed = LocalDateTime.parse(hasTime ? value.replace(' ', 'T') : value + "T00:00");
    long resolution = Math.powExact(10L, NANOSECOND_DIGITS - length);
    return fitsCalendar(parsed.toLocalDate()) && parsed.getNano() % resolution == 0;
  }

  private static boolean fitsBytes(String value, int maxByteCount) {
    return value.getBytes(StandardCharsets.UTF_8).length <= maxByteCount;
  }
}
