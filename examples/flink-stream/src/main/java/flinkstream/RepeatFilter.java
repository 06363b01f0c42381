package flinkstream;

import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/**
 * Finds the changes that arrive a second time, which would take rows back.
 *
 * <p>Each partition is in the log's order, so one position for each is all the state that it needs.
 */
public final class RepeatFilter {
  private final Map<String, Progress> progressByPartition = new HashMap<>();

  /** A partition's last message, and the position of its last applied change, which may be null. */
  public record Progress(String partition, long offset, LogPosition position) {}

  /**
   * Returns whether the job has read this offset before, and records it otherwise. Flink's Kafka
   * source rewinds a new partition if a discovery takes longer than its interval.
   */
  boolean checkReread(KafkaMessage message) {
    String partition = getPartitionName(message);
    Progress last = progressByPartition.getOrDefault(partition, new Progress(partition, -1, null));
    if (message.offset() <= last.offset()) {
      return true;
    }
    progressByPartition.put(partition, new Progress(partition, message.offset(), last.position()));
    return false;
  }

  /** Returns whether Debezium sent this change before a restart, and records it otherwise. */
  boolean checkResent(KafkaMessage message, LogPosition position) {
    String partition = getPartitionName(message);
    Progress last = progressByPartition.get(partition);
    boolean isComparable = position != null && last != null && last.position() != null;
    if (isComparable && position.precedes(last.position())) {
      return true;
    }
    progressByPartition.put(partition, new Progress(partition, message.offset(), position));
    return false;
  }

  private static String getPartitionName(KafkaMessage message) {
    return message.topic() + "/" + message.partition();
  }

  Collection<Progress> listProgress() {
    return progressByPartition.values();
  }

  /** Takes the state of every subtask, since a partition may now belong to another. */
  void restore(Iterable<Progress> saved) {
    for (Progress progress : saved) {
      progressByPartition.merge(
          progress.partition(),
          progress,
          (first, second) -> first.offset() > second.offset() ? first : second);
    }
  }
}
