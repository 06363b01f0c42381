package flinkstream;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.time.ZoneId;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CanalDecoderTest {
  private final CanalDecoder decoder =
      new CanalDecoder(new CanalTypes(ZoneId.of("+08:00"), ZoneId.of("UTC")));

  private static KafkaMessage buildMessage(String mysqlType, String change) {
    return Messages.build(
        """
        {'database':'shop','table':'orders','pkNames':['id'],'mysqlType':{'id':'int','v':'%s'},%s}
        """
            .formatted(mysqlType.replace('\'', '`'), change));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          bigint(20) unsigned | 18446744073709551615 | largeint | 18446744073709551615
          enum('a,b','it''s') | 2 | text | it's
          set('a','b','c') | 5 | text | a,c
          binary(3) | ÿ | text | /wAA
          bit(12) | 258 | text | AgE=
          timestamp(3) | 2024-03-01 07:00:00.010 | datetime(3) | 2024-02-29 23:00:00.01
          date | 0000-00-00 | date | null
          """)
  void valuesAreExact(String mysqlType, String value, String dorisType, String expected)
      throws IOException {
    String change = "'type':'INSERT','data':[{'id':'1','v':'" + value + "'}]";
    assertEquals(
        List.of("+ 1 " + expected),
        Messages.load(decoder, buildMessage(mysqlType, change), dorisType));
  }

  @Test
  void eachRowOfAnUpdateHasItsOwnOldValues() throws IOException {
    String change =
        """
        'type':'UPDATE','data':[{'id':'1','v':'b'},{'id':'3','v':'c'}],'old':[{'v':'a'},{'id':'2'}]
        """;
    assertEquals(
        List.of("+ 1 b", "- 2", "+ 3 c"),
        Messages.load(decoder, buildMessage("text", change), "text"));
  }

  @ParameterizedTest
  @CsvSource({
    "TRUNCATE, TRUNCATE orders, true",
    "ALTER, ALTER TABLE orders ADD c INT DEFAULT 7, true",
    "ALTER, ALTER TABLE orders ADD c INT DEFAULT NULL, false",
    "CREATE, CREATE TABLE orders (id INT NOT NULL), false"
  })
  void onlyStatementsThatChangeRowsAreReported(String type, String sql, boolean isReported) {
    String change = "'isDdl':true,'type':'" + type + "','sql':'" + sql + "'";
    assertEquals(isReported, decoder.decode(buildMessage("text", change)).isPresent());
  }
}
