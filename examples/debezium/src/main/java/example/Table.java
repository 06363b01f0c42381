package example;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;

/** One Doris table, and the rows that wait to be loaded into it. */
final class Table {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final DateTimeFormatter DATETIME =
            DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS").withZone(ZoneOffset.UTC);

    private final String database;
    private final String name;
    private final Schema keySchema;
    private final Schema rowSchema;
    /** Only the last change to each key, since Doris promises no order within a load. */
    private final Map<Struct, Map<String, Object>> pending = new LinkedHashMap<>();

    Table(String database, String name, Schema keySchema, Schema rowSchema) {
        this.database = database;
        this.name = name;
        this.keySchema = keySchema;
        this.rowSchema = rowSchema;
    }

    void create(Doris doris, String replicas) throws IOException, InterruptedException {
        List<Field> keys = keySchema.fields();
        Stream<Field> values = rowSchema.fields().stream().filter(field -> keySchema.field(field.name()) == null);
        String columns = Stream.concat(keys.stream(), values)
                .map(field -> quote(field.name()) + " " + type(field.schema()))
                .collect(Collectors.joining(", "));
        String key = keys.stream().map(field -> quote(field.name())).collect(Collectors.joining(", "));
        doris.execute("CREATE DATABASE IF NOT EXISTS " + quote(database));
        doris.execute(("CREATE TABLE IF NOT EXISTS %s.%s (%s) UNIQUE KEY (%s) DISTRIBUTED BY HASH (%s) BUCKETS AUTO"
                        + " PROPERTIES ('replication_num' = '%s')")
                .formatted(quote(database), quote(name), columns, key, key, replicas));
    }

    /** A null {@code after} deletes the row. */
    void add(Struct key, Struct after) {
        if (after != null && after.schema() != rowSchema && !after.schema().fields().equals(rowSchema.fields())) {
            throw new IllegalStateException("the columns of " + name + " have changed");
        }
        Struct image = after == null ? key : after;
        Map<String, Object> row = new HashMap<>();
        for (Field field : image.schema().fields()) {
            row.put(field.name(), value(field.schema(), image.getWithoutDefault(field.name())));
        }
        row.put(Doris.DELETE_SIGN, after == null ? 1 : 0);
        pending.put(key, row);
    }

    void flush(Doris doris) throws IOException, InterruptedException {
        if (pending.isEmpty()) {
            return;
        }
        var body = new ByteArrayOutputStream();
        for (var row : pending.values()) {
            body.write(JSON.writeValueAsBytes(row));
            body.write('\n');
        }
        doris.load(database, name, body.toByteArray());
        pending.clear();
    }

    private static String quote(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    private static String type(Schema schema) {
        return switch (Objects.toString(schema.name(), "")) {
            case "io.debezium.time.Date" -> "DATE";
            case "io.debezium.time.Timestamp", "io.debezium.time.MicroTimestamp", "io.debezium.time.ZonedTimestamp" ->
                "DATETIME(6)";
            case "org.apache.kafka.connect.data.Decimal" -> "DECIMAL(38, " + schema.parameters().get("scale") + ")";
            default -> switch (schema.type()) {
                case INT8, INT16, INT32, INT64 -> "BIGINT";
                case FLOAT32 -> "FLOAT";
                case FLOAT64 -> "DOUBLE";
                case BOOLEAN -> "BOOLEAN";
                case STRING -> "VARCHAR(65533)";
                default -> throw new IllegalStateException("this example has no Doris type for " + schema);
            };
        };
    }

    private static Object value(Schema schema, Object value) {
        if (value == null || schema.name() == null) {
            return value;
        }
        return switch (schema.name()) {
            case "io.debezium.time.Date" -> LocalDate.ofEpochDay((Integer) value).toString();
            case "io.debezium.time.Timestamp" -> DATETIME.format(Instant.ofEpochMilli((Long) value));
            case "io.debezium.time.MicroTimestamp" -> DATETIME.format(Instant.EPOCH.plus((Long) value, ChronoUnit.MICROS));
            case "io.debezium.time.ZonedTimestamp" -> DATETIME.format(OffsetDateTime.parse((String) value));
            case "org.apache.kafka.connect.data.Decimal" -> ((BigDecimal) value).toPlainString();
            default -> value;
        };
    }
}
