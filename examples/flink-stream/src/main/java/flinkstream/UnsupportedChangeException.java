package flinkstream;

/** A table changed in a way that the job cannot follow. Going on would leave wrong rows. */
final class UnsupportedChangeException extends RuntimeException {
  private static final long serialVersionUID = 1;

  UnsupportedChangeException(String reason) {
    super(reason);
  }
}
