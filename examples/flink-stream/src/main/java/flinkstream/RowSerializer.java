package flinkstream;

import java.time.Duration;
import java.time.Instant;
import org.apache.doris.flink.sink.writer.serializer.DorisRecord;
import org.apache.doris.flink.sink.writer.serializer.DorisRecordSerializer;

/** Hands rows to the Doris connector. */
final class RowSerializer implements DorisRecordSerializer<DorisRow> {
  private static final long serialVersionUID = 1;
  private static final String UPLOAD_THREAD_PREFIX = "stream-load-upload-";

  /** The upload threads of other subtasks do not end. */
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(3);

  @Override
  public DorisRecord serialize(DorisRow row) {
    return DorisRecord.of(row.database(), row.table(), row.json());
  }

  /**
   * Waits for the connector's upload threads. One whose load was open interrupts the task's thread
   * as it ends, and an interrupt during the task's cleanup shuts down the whole TaskManager.
   */
  @Override
  public void close() {
    Instant deadline = Instant.now().plus(CLOSE_TIMEOUT);
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().startsWith(UPLOAD_THREAD_PREFIX)) {
        joinUninterruptibly(thread, deadline);
      }
    }
    // Clears an interrupt that came after the last wait.
    Thread.interrupted();
  }

  private static void joinUninterruptibly(Thread thread, Instant deadline) {
    while (true) {
      try {
        thread.join(Duration.between(Instant.now(), deadline));
        return;
      } catch (InterruptedException _) {
        // This is the interrupt that must not reach the cleanup.
      }
    }
  }
}
