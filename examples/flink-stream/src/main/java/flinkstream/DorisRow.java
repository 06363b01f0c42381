package flinkstream;

/** One line of a Stream Load, and its table. */
public record DorisRow(String database, String table, byte[] json) {}
