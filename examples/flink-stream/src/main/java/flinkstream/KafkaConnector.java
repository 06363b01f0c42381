package flinkstream;

import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.util.Collector;
import org.apache.flink.util.TimeUtils;

/** Builds the source of changes, and the sink of dead letters. */
final class KafkaConnector {
  private final JobOptions options;
  private final Properties clientProperties = new Properties();

  KafkaConnector(JobOptions options) {
    this.options = options;
    clientProperties.putAll(options.getWithPrefix("properties."));
  }

  KafkaSource<KafkaMessage> buildSource() {
    Duration discoveryInterval =
        TimeUtils.parseDuration(
            options.find("scan.topic-partition-discovery.interval").orElse("1s"));
    OffsetsInitializer start =
        options
            .find("scan.startup.timestamp-millis")
            .map(millis -> OffsetsInitializer.timestamp(Long.parseLong(millis)))
            .orElse(OffsetsInitializer.earliest());
    KafkaSourceBuilder<KafkaMessage> builder =
        KafkaSource.<KafkaMessage>builder()
            .setProperty("isolation.level", "read_committed")
            .setProperty("partition.discovery.interval.ms", "" + discoveryInterval.toMillis())
            .setProperties(clientProperties)
            .setStartingOffsets(new StrictOffsets(start))
            .setDeserializer(new RawDeserializer());

    Optional<String> topics = options.find("topic");
    Optional<String> topicPattern = options.find("topic-pattern");
    if (topics.isPresent() == topicPattern.isPresent()) {
      throw new IllegalArgumentException("give either topic or topic-pattern");
    }
    topics.ifPresent(names -> builder.setTopics(names.split("\\s*;\\s*")));
    topicPattern.map(Pattern::compile).ifPresent(builder::setTopicPattern);
    return builder.build();
  }

  KafkaSink<String> buildSink(String topic) {
    return KafkaSink.<String>builder()
        .setKafkaProducerConfig(clientProperties)
        // The default does not wait for the broker at a checkpoint, and so loses letters.
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setRecordSerializer(
            KafkaRecordSerializationSchema.<String>builder()
                .setTopic(topic)
                .setValueSerializationSchema(new SimpleStringSchema())
                .build())
        .build();
  }

  /** Fails the job if retention has removed unread messages, which Flink would skip. */
  private record StrictOffsets(OffsetsInitializer start) implements OffsetsInitializer {
    @Override
    public Map<TopicPartition, Long> getPartitionOffsets(
        Collection<TopicPartition> partitions, PartitionOffsetsRetriever retriever) {
      return start.getPartitionOffsets(partitions, retriever);
    }

    @Override
    @SuppressWarnings("deprecation") // The connector's interface has this type.
    public OffsetResetStrategy getAutoOffsetResetStrategy() {
      return OffsetResetStrategy.NONE;
    }
  }

  /** Parses nothing, because an exception in a source cannot become a dead letter. */
  private record RawDeserializer() implements KafkaRecordDeserializationSchema<KafkaMessage> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<KafkaMessage> output) {
      boolean isTombstone = record.value() == null;
      if (!isTombstone) {
        output.collect(
            new KafkaMessage(
                record.topic(), record.partition(), record.offset(), record.key(), record.value()));
      }
    }

    @Override
    public TypeInformation<KafkaMessage> getProducedType() {
      return TypeInformation.of(KafkaMessage.class);
    }
  }
}
