package flinkstream;

/**
 * Where a change is in the source's log.
 *
 * @param transaction identifies PostgreSQL's transaction, or MySQL's binlog event
 * @param commitOrder rises from one {@code transaction} to the next
 * @param changeOrder never falls within one {@code transaction}
 */
public record LogPosition(long transaction, long commitOrder, long changeOrder, long timestamp) {
  boolean precedes(LogPosition other) {
    // After a failover, a new change can have a lower position, but it has a later time.
    if (timestamp > other.timestamp) {
      return false;
    }
    if (transaction == other.transaction) {
      return changeOrder < other.changeOrder;
    }
    return commitOrder < other.commitOrder;
  }
}
