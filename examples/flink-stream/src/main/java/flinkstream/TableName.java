package flinkstream;

/** A table at the source or in Doris. PostgreSQL's schema stands for the database. */
record TableName(String database, String table) {
  @Override
  public String toString() {
    return database + "." + table;
  }
}
