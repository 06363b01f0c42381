package decoder;

import java.io.IOException;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.canal.CanalJsonDeserializationSchema;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/**
 * Decodes messages with Flink's {@code debezium-json} and {@code canal-json} formats.
 *
 * <p>Standard input is a JSON array of jobs, each with a {@code format}, a {@code rowType} and the
 * {@code values} of its messages in base64. Standard output has an array of changes for each job.
 * A change is its kind, such as {@code +I}, and then its cells as text.
 */
final class Main {
  private static final DateTimeFormatter TIMESTAMP =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS").withZone(ZoneOffset.UTC);

  private Main() {}

  static void main() throws Exception {
    ObjectMapper mapper = new ObjectMapper();
    List<List<List<String>>> results = new ArrayList<>();
    for (JsonNode job : mapper.readTree(System.in)) {
      results.add(runJob(job));
    }
    mapper.writeValue(System.out, results);
  }

  private static List<List<String>> runJob(JsonNode job) throws Exception {
    LogicalType rowType =
        LogicalTypeParser.parse(job.get("rowType").asText(), Main.class.getClassLoader());
    DeserializationSchema<RowData> decoder =
        createDecoder(job.get("format").asText(), TypeConversions.fromLogicalToDataType(rowType));
    decoder.open(null);
    List<List<String>> changes = new ArrayList<>();
    for (JsonNode value : job.get("values")) {
      for (RowData row : decodeValue(decoder, value)) {
        changes.add(formatChange(row, rowType.getChildren()));
      }
    }
    return changes;
  }

  private static DeserializationSchema<RowData> createDecoder(String format, DataType rowType) {
    TypeInformation<RowData> type = TypeInformation.of(RowData.class);
    if (format.equals("canal-json")) {
      return CanalJsonDeserializationSchema.builder(rowType, List.of(), type)
          .setTimestampFormat(TimestampFormat.SQL)
          .build();
    }
    boolean includesSchema = format.equals("debezium-json-with-schema");
    boolean ignoresParseErrors = false;
    return new DebeziumJsonDeserializationSchema(
        rowType, List.of(), type, includesSchema, ignoresParseErrors, TimestampFormat.SQL);
  }

  private static List<RowData> decodeValue(DeserializationSchema<RowData> decoder, JsonNode value)
      throws IOException {
    byte[] bytes = value.isNull() ? null : Base64.getDecoder().decode(value.asText());
    List<RowData> rows = new ArrayList<>();
    decoder.deserialize(bytes, new ListCollector<>(rows));
    return rows;
  }

  private static List<String> formatChange(RowData row, List<LogicalType> types) {
    List<String> change = new ArrayList<>(List.of(row.getRowKind().shortString()));
    for (int index = 0; index < types.size(); index++) {
      LogicalType type = types.get(index);
      change.add(formatCell(RowData.createFieldGetter(type, index).getFieldOrNull(row), type));
    }
    return change;
  }

  private static String formatCell(Object cell, LogicalType type) {
    return switch (cell) {
      case null -> null;
      case Boolean flag -> flag ? "1" : "0";
      case Integer day when type instanceof DateType -> LocalDate.ofEpochDay(day).toString();
      case Float number -> Double.toString(number.doubleValue());
      case DecimalData decimal -> decimal.toBigDecimal().toPlainString();
      case TimestampData timestamp -> TIMESTAMP.format(timestamp.toInstant());
      case byte[] bytes -> HexFormat.of().withUpperCase().formatHex(bytes);
      default -> cell.toString();
    };
  }
}
