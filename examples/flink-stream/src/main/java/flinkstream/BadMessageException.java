package flinkstream;

/** A message cannot be read, or has a value that Doris cannot hold. Other messages can go on. */
final class BadMessageException extends RuntimeException {
  private static final long serialVersionUID = 1;

  BadMessageException(String reason) {
    super(reason);
  }
}
