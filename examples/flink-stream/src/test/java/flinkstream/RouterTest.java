package flinkstream;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RouterTest {
  private final Router router =
      Router.fromOptions(
          new JobOptions(
              Map.of(
                  "tables", "shop_\\d{1,2}.\\.*, crm.users|groups",
                  "tables.exclude", "\\.*.\\.*_bak",
                  "route.a.source-table", "shop_\\d+.orders",
                  "route.a.sink-table", "merged.<>",
                  "route.b.source-table", "crm.(user)s",
                  "route.b.sink-table", "people.$1")));

  @ParameterizedTest
  @CsvSource({
    "shop_12, orders, [merged.orders]",
    "SHOP_1, items, [SHOP_1.items]",
    "shop_1, orders_bak, []",
    "crm, users, [people.user]",
    "crm, groups, [crm.groups]",
    "billing, orders, []"
  })
  void tablesAreSelectedAndRouted(String database, String table, String expected) {
    assertEquals(expected, router.findTargets(new TableName(database, table)).toString());
  }

  @Test
  void misspeltRouteKeyIsRejected() {
    var options = new JobOptions(Map.of("route.a.source", "shop.orders"));
    Router.fromOptions(options);
    assertThrows(IllegalArgumentException.class, options::rejectUnusedKeys);
  }
}
