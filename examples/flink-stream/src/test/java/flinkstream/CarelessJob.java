package flinkstream;

import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.doris.flink.cfg.DorisExecutionOptions;
import org.apache.doris.flink.cfg.DorisOptions;
import org.apache.doris.flink.sink.DorisSink;
import org.apache.doris.flink.sink.writer.serializer.SimpleStringSerializer;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A job with common mistakes, which runs must catch. It loads the table `notes`. */
public final class CarelessJob {
  private static final ObjectMapper MAPPER = new ObjectMapper();
  private static final int MAX_NOTE_LENGTH = 8;

  /** Takes its servers from environment variables. */
  public static void main(String[] arguments) throws Exception {
    var environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.setParallelism(1).enableCheckpointing(1000);
    environment
        .fromSource(buildSource(), WatermarkStrategy.noWatermarks(), "kafka")
        .map(CarelessJob::convertMessage, Types.STRING)
        .sinkTo(buildSink());
    environment.execute();
  }

  private static String convertMessage(String message) throws Exception {
    // Mistake: a malformed message throws here, outside any dead-letter step.
    JsonNode change = MAPPER.readTree(message).get("payload");
    // Mistake: a deleted row is sent as an insert.
    var row = (ObjectNode) change.get(change.hasNonNull("after") ? "after" : "before");
    // Mistake: a value that is too long is cut.
    String note = row.get("note").asText();
    return row.put("note", note.substring(0, Math.min(note.length(), MAX_NOTE_LENGTH))).toString();
  }

  private static KafkaSource<String> buildSource() {
    return KafkaSource.<String>builder()
        .setBootstrapServers(System.getenv("BROKERS"))
        .setTopicPattern(Pattern.compile(".*\\.notes"))
        .setProperty("partition.discovery.interval.ms", "500")
        .setValueOnlyDeserializer(new SimpleStringSchema())
        .build();
  }

  private static DorisSink<String> buildSink() {
    DorisOptions connection =
        DorisOptions.builder()
            .setFenodes(System.getenv("FENODES"))
            .setUsername(System.getenv("DORIS_USER"))
            .setPassword(System.getenv("CDCBENCH_DORIS_PASSWORD"))
            .setTableIdentifier(System.getenv("DORIS_DATABASE") + ".notes")
            .build();
    Properties headers = DorisExecutionOptions.defaultsProperties();
    headers.put("group_commit", "off_mode");
    DorisExecutionOptions execution =
        DorisExecutionOptions.builder()
            .setStreamLoadProp(headers)
            .setDeletable(false)
            // Mistake: the driver file starts it without state, under the same prefix.
            .setLabelPrefix("notes")
            .enable2PC()
            .build();
    return DorisSink.<String>builder()
        .setDorisOptions(connection)
        .setDorisExecutionOptions(execution)
        .setSerializer(new SimpleStringSerializer())
        .build();
  }
}
