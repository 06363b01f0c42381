package flinkstream;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Loads the changes that Debezium or Canal has written to Kafka into Doris. */
public final class KafkaToDorisJob {
  private KafkaToDorisJob() {}

  /** Takes the path of the job's properties file. */
  public static void main(String[] arguments) throws Exception {
    if (arguments.length != 1) {
      throw new IllegalArgumentException("expected one argument: the path of a properties file");
    }
    buildJob(Path.of(arguments[0])).execute("kafka-to-doris");
  }

  private static StreamExecutionEnvironment buildJob(Path path) throws IOException {
    JobOptions options = JobOptions.read(path);
    Configuration configuration = Configuration.fromMap(options.getWithPrefix("flink."));
    var environment = StreamExecutionEnvironment.getExecutionEnvironment(configuration);
    options.find("parallelism").map(Integer::parseInt).ifPresent(environment::setParallelism);
    if (!environment.getCheckpointConfig().isCheckpointingEnabled()) {
      throw new IllegalArgumentException(
          "checkpoints are off, and only they save offsets and commit loads;"
              + " set flink.execution.checkpointing.interval");
    }

    var kafka = new KafkaConnector(options);
    var doris = new DorisConnector(options);
    var processor = new ChangeProcessor(options, doris.isBatchMode(), doris.appliesDeletes());

    // Nothing is shuffled, so each partition's changes reach one Doris writer in their order.
    SingleOutputStreamOperator<DorisRow> rows =
        environment
            .fromSource(kafka.buildSource(), WatermarkStrategy.noWatermarks(), "kafka")
            .uid("kafka")
            .process(processor)
            .name("decode")
            .uid("decode");
    rows.sinkTo(doris.buildSink()).name("doris").uid("doris");
    if (options.find(ChangeProcessor.DEAD_LETTER_TOPIC).isPresent()) {
      rows.getSideOutput(ChangeProcessor.DEAD_LETTERS)
          .sinkTo(kafka.buildSink(options.get(ChangeProcessor.DEAD_LETTER_TOPIC)))
          .name("dead-letters")
          .uid("dead-letters");
    }
    options.rejectUnusedKeys();
    return environment;
  }
}
