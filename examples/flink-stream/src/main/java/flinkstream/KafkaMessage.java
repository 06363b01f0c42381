package flinkstream;

import java.util.Arrays;
import java.util.Base64;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/** A Kafka record. Its {@code key} may be null. */
public record KafkaMessage(String topic, int partition, long offset, byte[] key, byte[] value) {
  /** Keeps a letter with a key and a value within Kafka's default limit of 1 MiB. */
  private static final int MAX_COPIED_BYTES = 256 * 1024;

  String describeLocation() {
    return "topic " + topic + ", partition " + partition + ", offset " + offset;
  }

  String formatDeadLetter(String reason) {
    ObjectNode letter = Json.MAPPER.createObjectNode();
    letter.put("topic", topic);
    letter.put("partition", partition);
    letter.put("offset", offset);
    letter.put("reason", reason);
    letter.put("key_base64", key == null ? null : encodeStart(key));
    letter.put("value_base64", encodeStart(value));
    letter.put("truncated", value.length > MAX_COPIED_BYTES);
    return letter.toString();
  }

  private static String encodeStart(byte[] bytes) {
    byte[] start = Arrays.copyOf(bytes, Math.min(bytes.length, MAX_COPIED_BYTES));
    return Base64.getEncoder().encodeToString(start);
  }
}
