package flinkstream;

import java.util.List;
import java.util.function.Function;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** A source table's columns and the names of its primary key, as a message describes them. */
record TableSchema(List<Column> columns, List<String> key) {
  /**
   * A source column.
   *
   * @param hasImplicitValue whether rows that are older than the column hold more than NULL
   */
  record Column(String name, ColumnType type, boolean hasImplicitValue) {}

  /**
   * How a column's values are read.
   *
   * @param dorisType the type of a Doris column that the job creates for it
   * @param decoder gives the text for a JSON value that is not null
   */
  record ColumnType(String dorisType, Function<JsonNode, String> decoder) {
    private static final int MAX_DECIMAL_PRECISION = 38;

    static ColumnType forText(Function<JsonNode, String> decoder) {
      return new ColumnType("STRING", decoder);
    }

    static ColumnType forDecimal(int precision, int scale, Function<JsonNode, String> decoder) {
      boolean fitsDecimal = precision <= MAX_DECIMAL_PRECISION && scale <= precision;
      String dorisType = fitsDecimal ? "DECIMAL(" + precision + ", " + scale + ")" : "STRING";
      return new ColumnType(dorisType, decoder);
    }

    /** Returns a type whose only readable value is NULL. */
    static ColumnType forUnsupported(String reason) {
      return forText(
          _ -> {
            throw new BadMessageException(reason);
          });
    }
  }
}
