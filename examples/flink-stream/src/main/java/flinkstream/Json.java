package flinkstream;

import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.DeserializationFeature;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** Reads JSON with Flink's own copy of Jackson, so that the job's jar needs no library. */
final class Json {
  static final ObjectMapper MAPPER =
      new ObjectMapper().enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS);

  private Json() {}

  /** Parses the value that starts at {@code offset}. */
  static JsonNode parse(byte[] bytes, int offset) {
    try {
      return MAPPER.readTree(bytes, offset, bytes.length - offset);
    } catch (IOException error) {
      throw new BadMessageException("it is not valid JSON");
    }
  }

  static String getText(JsonNode object, String name) {
    if (!object.path(name).isTextual()) {
      throw new BadMessageException("it has no `" + name + "`");
    }
    return object.get(name).asText();
  }

  static JsonNode getObject(JsonNode object, String name) {
    if (!object.path(name).isObject()) {
      throw new BadMessageException("its `" + name + "` is not an object");
    }
    return object.get(name);
  }
}
