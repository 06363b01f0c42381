package flinkstream;

import java.util.Properties;
import org.apache.doris.flink.cfg.DorisExecutionOptions;
import org.apache.doris.flink.cfg.DorisOptions;
import org.apache.doris.flink.cfg.DorisReadOptions;
import org.apache.doris.flink.sink.DorisSink;
import org.apache.doris.flink.table.DorisConfigOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;

/** Builds the Doris sink. Its options have the names and types that they have in Flink SQL. */
final class DorisConnector {
  private final JobOptions options;

  DorisConnector(JobOptions options) {
    this.options = options;
  }

  boolean isBatchMode() {
    return get(DorisConfigOptions.SINK_ENABLE_BATCH_MODE);
  }

  boolean appliesDeletes() {
    return get(DorisConfigOptions.SINK_ENABLE_DELETE);
  }

  DorisSink<DorisRow> buildSink() {
    return DorisSink.<DorisRow>builder()
        .setDorisOptions(buildConnectionOptions())
        .setDorisReadOptions(buildRequestOptions())
        .setDorisExecutionOptions(buildExecutionOptions())
        .setSerializer(new RowSerializer())
        .build();
  }

  /** Gives no table, so that each record names its own. */
  private DorisOptions buildConnectionOptions() {
    return DorisOptions.builder()
        .setFenodes(options.get("fenodes"))
        .setBenodes(get(DorisConfigOptions.BENODES))
        .setAutoRedirect(get(DorisConfigOptions.AUTO_REDIRECT))
        .setUsername(options.get("username"))
        .setPassword(options.find("password").orElse(""))
        .build();
  }

  private DorisReadOptions buildRequestOptions() {
    return DorisReadOptions.builder()
        .setRequestConnectTimeoutMs(
            (int) get(DorisConfigOptions.DORIS_REQUEST_CONNECT_TIMEOUT_MS).toMillis())
        .setRequestReadTimeoutMs(
            (int) get(DorisConfigOptions.DORIS_REQUEST_READ_TIMEOUT_MS).toMillis())
        .setRequestRetries(get(DorisConfigOptions.DORIS_REQUEST_RETRIES))
        .build();
  }

  private DorisExecutionOptions buildExecutionOptions() {
    var headers = new Properties();
    // Otherwise Doris stores NULL for a value that it cannot convert.
    headers.put("strict_mode", "true");
    // Otherwise Doris 4.1 replaces the label of a chunked load.
    headers.put("group_commit", "off_mode");
    headers.putAll(options.getWithPrefix("sink.properties."));
    headers.put("format", options.getChoice("sink.properties.format", "json"));

    DorisExecutionOptions.Builder builder =
        DorisExecutionOptions.builder()
            .setStreamLoadProp(headers)
            .setLabelPrefix(options.find("sink.label-prefix").orElseGet(this::createLabelPrefix))
            .setDeletable(appliesDeletes())
            .setMaxRetries(get(DorisConfigOptions.SINK_MAX_RETRIES))
            .setIgnoreCommitError(get(DorisConfigOptions.SINK_IGNORE_COMMIT_ERROR))
            .setBufferCount(get(DorisConfigOptions.SINK_BUFFER_COUNT))
            .setBufferSize((int) get(DorisConfigOptions.SINK_BUFFER_SIZE).getBytes())
            .setBatchMode(isBatchMode())
            .setFlushQueueSize(get(DorisConfigOptions.SINK_FLUSH_QUEUE_SIZE))
            .setBufferFlushMaxRows(get(DorisConfigOptions.SINK_BUFFER_FLUSH_MAX_ROWS))
            .setBufferFlushMaxBytes(
                (int) get(DorisConfigOptions.SINK_BUFFER_FLUSH_MAX_BYTES).getBytes())
            .setBufferFlushIntervalMs(
                get(DorisConfigOptions.SINK_BUFFER_FLUSH_INTERVAL).toMillis());
    // Without an explicit call, the connector turns two-phase commit off for a UNIQUE KEY table.
    boolean usesTwoPhaseCommit = get(DorisConfigOptions.SINK_ENABLE_2PC) && !isBatchMode();
    return (usesTwoPhaseCommit ? builder.enable2PC() : builder.disable2PC()).build();
  }

  /** A start without state counts checkpoints from one, and so needs labels of its own. */
  private String createLabelPrefix() {
    return "flink-" + Long.toString(System.currentTimeMillis(), Character.MAX_RADIX);
  }

  /** Returns the option's value, or else the connector's default. */
  private <T> T get(ConfigOption<T> option) {
    var configuration = new Configuration();
    options.find(option.key()).ifPresent(value -> configuration.setString(option.key(), value));
    return configuration.get(option);
  }
}
