package flinkstream;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;

/** The texts that Doris gets for values, whichever format they came in. */
final class Values {
  private static final int NANOSECOND_DIGITS = 9;

  private Values() {}

  static String formatDateTime(LocalDateTime value) {
    return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(value).replace('T', ' ');
  }

  /** MySQL's TIME can be negative, and longer than a day. */
  static String formatTime(Duration value) {
    Duration magnitude = value.abs();
    BigDecimal fraction = BigDecimal.valueOf(magnitude.toNanosPart(), NANOSECOND_DIGITS);
    return String.format(
        Locale.ROOT,
        "%s%02d:%02d:%02d%s",
        value.isNegative() ? "-" : "",
        magnitude.toHours(),
        magnitude.toMinutesPart(),
        magnitude.toSecondsPart(),
        fraction.stripTrailingZeros().toPlainString().substring(1));
  }

  /** Returns base64 of the bytes, with zeros appended up to {@code minLength}. */
  static String formatBytes(byte[] bytes, int minLength) {
    byte[] padded = Arrays.copyOf(bytes, Math.max(bytes.length, minLength));
    return Base64.getEncoder().encodeToString(padded);
  }
}
