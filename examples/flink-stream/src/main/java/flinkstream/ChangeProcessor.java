package flinkstream;

import java.io.IOException;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Turns each message into rows for Doris, or into a dead letter.
 *
 * <p>Values are checked here, because a row that Doris rejects fails its whole load.
 */
final class ChangeProcessor extends ProcessFunction<KafkaMessage, DorisRow>
    implements CheckpointedFunction {
  static final String DEAD_LETTER_TOPIC = "sink.dead-letter-topic";
  static final OutputTag<String> DEAD_LETTERS = new OutputTag<>("dead-letters", Types.STRING);
  private static final long serialVersionUID = 1;

  private final boolean readsCanal;
  private final ZoneId serverZone;
  private final ZoneId targetZone;
  private final Router router;
  private final DorisCatalog catalog;
  private final boolean isBatchMode;
  private final boolean appliesDeletes;
  private final boolean hasDeadLetterTopic;

  private transient MessageDecoder decoder;
  private transient Map<TableName, List<TableName>> targetsBySource;
  private transient TargetTables targetTables;
  private transient RepeatFilter repeatFilter;
  private transient ListState<RepeatFilter.Progress> savedProgress;

  ChangeProcessor(JobOptions options, boolean isBatchMode, boolean appliesDeletes) {
    String format = options.getChoice("value.format", "debezium-json", "canal-json");
    this.readsCanal = format.equals("canal-json");
    this.serverZone = options.getTimeZone("server-time-zone");
    this.targetZone = options.getTimeZone("local-time-zone");
    this.router = Router.fromOptions(options);
    Map<String, String> tableProperties = options.getWithPrefix("table.create.properties.");
    this.catalog = new DorisCatalog(new HttpStatementRunner(options), tableProperties);
    this.isBatchMode = isBatchMode;
    this.appliesDeletes = appliesDeletes;
    this.hasDeadLetterTopic = options.find(DEAD_LETTER_TOPIC).isPresent();
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    var descriptor = new ListStateDescriptor<>("progress", RepeatFilter.Progress.class);
    savedProgress = context.getOperatorStateStore().getUnionListState(descriptor);
    repeatFilter = new RepeatFilter();
    repeatFilter.restore(savedProgress.get());
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) throws Exception {
    savedProgress.update(List.copyOf(repeatFilter.listProgress()));
  }

  @Override
  public void open(OpenContext context) {
    decoder =
        readsCanal
            ? new CanalDecoder(new CanalTypes(serverZone, targetZone))
            : new DebeziumDecoder(targetZone);
    targetsBySource = new HashMap<>();
    targetTables = new TargetTables(catalog, isBatchMode);
  }

  @Override
  public void processElement(KafkaMessage message, Context context, Collector<DorisRow> output)
      throws IOException, InterruptedException {
    if (repeatFilter.checkReread(message)) {
      return;
    }
    try {
      Optional<Event> event = decoder.decode(message);
      if (event.isPresent()) {
        processEvent(message, event.get(), context, output);
      }
    } catch (BadMessageException error) {
      rejectMessage(message, error.getMessage(), context);
    } catch (UnsupportedChangeException error) {
      throw buildFatalError(message, error.getMessage());
    }
  }

  private void processEvent(
      KafkaMessage message, Event event, Context context, Collector<DorisRow> output)
      throws IOException, InterruptedException {
    List<TableName> targets = targetsBySource.computeIfAbsent(event.table(), router::findTargets);
    if (targets.isEmpty()) {
      return;
    }
    switch (event) {
      case Event.Statement(TableName table, String name) ->
          throw new UnsupportedChangeException(
              ("the job cannot follow this " + name + " of " + table)
                  + "; repeat it in Doris, and start after it with scan.startup.timestamp-millis");
      case Event.Rows rows -> {
        if (repeatFilter.checkResent(message, rows.position())) {
          return;
        }
        for (TableName target : targets) {
          emitRows(message, rows, targetTables.prepareTable(target, rows), context, output);
        }
      }
    }
  }

  /** A bad row does not hold back the other rows of its message. */
  private void emitRows(
      KafkaMessage message,
      Event.Rows rows,
      DorisTable table,
      Context context,
      Collector<DorisRow> output)
      throws IOException {
    for (Event.RowChange change : rows.changes()) {
      try {
        table.encode(rows, change, appliesDeletes).forEach(output::collect);
      } catch (BadMessageException error) {
        rejectMessage(message, error.getMessage(), context);
      }
    }
  }

  private void rejectMessage(KafkaMessage message, String reason, Context context) {
    if (!hasDeadLetterTopic) {
      throw buildFatalError(message, reason + "; " + DEAD_LETTER_TOPIC + " would set it aside");
    }
    context.output(DEAD_LETTERS, message.formatDeadLetter(reason));
  }

  /** A restart would fail at the same message. */
  private static RuntimeException buildFatalError(KafkaMessage message, String reason) {
    String text = "cannot load the message at " + message.describeLocation() + ": " + reason;
    return new SuppressRestartsException(new IllegalArgumentException(text));
  }
}
