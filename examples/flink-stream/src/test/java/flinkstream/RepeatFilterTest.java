package flinkstream;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RepeatFilterTest {
  private static final KafkaMessage MESSAGE = Messages.build("{}");

  private final RepeatFilter filter = new RepeatFilter();

  @BeforeEach
  void restoreProgress() {
    var earlierFilter = new RepeatFilter();
    earlierFilter.checkResent(MESSAGE, new LogPosition(5, 100, 120, 1000));
    filter.restore(earlierFilter.listProgress());
  }

  @Test
  void onlyHigherOffsetsAreNew() {
    assertTrue(filter.checkReread(MESSAGE));
    assertFalse(filter.checkReread(new KafkaMessage(MESSAGE.topic(), 0, 8, null, null)));
    assertFalse(filter.checkReread(new KafkaMessage(MESSAGE.topic(), 1, 0, null, null)));
  }

  @Test
  void earlierChangesAreRepeats() {
    assertTrue(filter.checkResent(MESSAGE, new LogPosition(4, 90, 130, 999)));
    assertTrue(filter.checkResent(MESSAGE, new LogPosition(5, 100, 110, 1000)));
  }

  @Test
  void laterCommitWithLowerLsnIsNew() {
    assertFalse(filter.checkResent(MESSAGE, new LogPosition(3, 140, 80, 1000)));
  }

  @Test
  void restOfTransactionIsNewDespiteStaleCommit() {
    assertFalse(filter.checkResent(MESSAGE, new LogPosition(5, 90, 125, 1000)));
  }

  @Test
  void lowerPositionAfterFailoverIsNew() {
    assertFalse(filter.checkResent(MESSAGE, new LogPosition(1, 10, 10, 2000)));
  }
}
