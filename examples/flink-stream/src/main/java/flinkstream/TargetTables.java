package flinkstream;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The Doris tables that one subtask writes. It creates missing tables and adds new columns. */
final class TargetTables {
  private final DorisCatalog catalog;
  private final boolean isBatchMode;
  private final Map<TableName, DorisTable> openTables = new HashMap<>();

  TargetTables(DorisCatalog catalog, boolean isBatchMode) {
    this.catalog = catalog;
    this.isBatchMode = isBatchMode;
  }

  /** Returns the table {@code name}, which then has every column of {@code event}. */
  DorisTable prepareTable(TableName name, Event.Rows event)
      throws IOException, InterruptedException {
    DorisTable openTable = openTables.get(name);
    if (openTable != null && openTable.findNewColumns(event.schema()).isEmpty()) {
      return openTable;
    }
    DorisTable table = addNewColumns(name, findOrCreateTable(name, event), event);
    if (openTable != null && !isBatchMode) {
      // Outside batch mode a load stays open until the checkpoint, and would drop the new values.
      throw new IllegalStateException(
          "restarting from the last checkpoint, so that loads have the new columns of " + name);
    }
    openTables.put(name, table);
    return table;
  }

  private DorisTable findOrCreateTable(TableName name, Event.Rows event)
      throws IOException, InterruptedException {
    if (event.schema().key().isEmpty()) {
      throw new UnsupportedChangeException(
          event.table() + " has no primary key; add one, or list the table in tables.exclude");
    }
    Optional<DorisTable> table = catalog.findTable(name);
    if (table.isPresent()) {
      return table.get();
    }
    // Other source tables may be routed here later, with the same keys.
    boolean isRouted = !name.equals(event.table());
    catalog.createTable(name, event.schema(), isRouted);
    return catalog.describeTable(name);
  }

  private DorisTable addNewColumns(TableName name, DorisTable table, Event.Rows event)
      throws IOException, InterruptedException {
    List<DorisColumn> unfedColumns = table.findUnfedColumns(event.schema());
    for (DorisColumn column : unfedColumns) {
      if (column.isKey()) {
        throw new UnsupportedChangeException(
            event.table() + " lacks `" + column.name() + "`, which is in the key of " + name);
      }
    }
    List<TableSchema.Column> newColumns = table.findNewColumns(event.schema());
    for (TableSchema.Column column : newColumns) {
      String description = "the new column `" + column.name() + "` of " + event.table();
      if (column.hasImplicitValue()) {
        throw new UnsupportedChangeException(
            description + " gives existing rows a value; add it to " + name + " with that default");
      }
      if (!unfedColumns.isEmpty()) {
        String oldName = unfedColumns.getFirst().name();
        throw new UnsupportedChangeException(
            description + " may be `" + oldName + "` renamed; add or rename it in " + name);
      }
    }
    if (newColumns.isEmpty()) {
      return table;
    }
    catalog.addColumns(name, newColumns);
    return catalog.describeTable(name);
  }
}
