package flinkstream;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.ZoneId;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DebeziumDecoderTest {
  private static final String TEXT_FIELD = "'type':'string'";

  private final DebeziumDecoder decoder = new DebeziumDecoder(ZoneId.of("+02:00"));

  private static KafkaMessage buildMessage(String field, String change) {
    return Messages.build(
        """
        {'schema':{'fields':[{'field':'after','fields':[{'field':'id','type':'int32'},
          {'field':'v',%s}]}]},'payload':{'source':{'db':'shop','table':'orders'},%s}}
        """
            .formatted(field, change));
  }

  private static KafkaMessage buildInsert(String field, String value) {
    return buildMessage(field, "'op':'c','after':{'id':1,'v':" + value + "}");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          'name':'Decimal','parameters':{'scale':'2'} | '/2o=' | decimal(5, 2) | -1.50
          'name':'Decimal' | 'AP//////////' | largeint | 18446744073709551615
          'name':'VariableScaleDecimal' | {'scale':10,'value':'AQ=='} | text | 0.0000000001
          'type':'double' | 0.30000000000000004 | double | 0.30000000000000004
          'type':'boolean' | true | boolean | 1
          'name':'Date' | -719162 | date | 0001-01-01
          'name':'Timestamp' | -1 | datetime(3) | 1969-12-31 23:59:59.999
          'name':'MicroTimestamp' | 253402300799999999 | datetime(6) | 9999-12-31 23:59:59.999999
          'name':'ZonedTimestamp' | '2024-02-29T23:00:00.5Z' | datetime(6) | 2024-03-01 01:00:00.5
          'name':'MicroTime' | -3020398990000 | text | -838:59:58.99
          'name':'Bits','parameters':{'length':'12'} | 'AQ==' | text | AQA=
          'name':'Geometry' | {'wkb':'AQ==','srid':3857} | text | EQ8AAAE=
          'type':'array','items':{'type':'boolean'} | [true,null] | text | ["t",null]
          'type':'string' | null | text | null
          """)
  void valuesAreExact(String field, String value, String dorisType, String expected)
      throws IOException {
    assertEquals(
        List.of("+ 1 " + expected), Messages.load(decoder, buildInsert(field, value), dorisType));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      textBlock =
          """
          'type':'string' | 'ééé' | varchar(5)
          'type':'string' | '__debezium_unavailable_value' | text
          'type':'int32' | 128 | tinyint
          'type':'double' | 'NaN' | double
          'name':'Decimal','parameters':{'scale':'2'} | 'AQ==' | decimal(5, 1)
          'name':'Decimal' | 'Cg==' | decimalv3(2, 1)
          'name':'Date' | 2932897 | date
          'name':'Timestamp' | 1 | datetime
          'name':'Timestamp' | 'soon' | datetime
          """)
  void valuesThatDorisWouldChangeAreRejected(String field, String value, String dorisType) {
    KafkaMessage message = buildInsert(field, value);
    var error =
        assertThrows(BadMessageException.class, () -> Messages.load(decoder, message, dorisType));
    assertTrue(error.getMessage().startsWith("column `v` of shop.orders"), error.getMessage());
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "{'op':", "[]", "{'op':'c'}", "{'schema':{},'payload':{'a':1}}"})
  void malformedMessagesAreRejected(String value) {
    assertThrows(BadMessageException.class, () -> decoder.decode(Messages.build(value)));
  }

  @Test
  void keyChangeDeletesTheOldKey() throws IOException {
    String change = "'op':'u','before':{'id':1,'v':'a'},'after':{'id':2,'v':'a'}";
    assertEquals(
        List.of("- 1", "+ 2 a"), Messages.load(decoder, buildMessage(TEXT_FIELD, change), "text"));
  }

  @Test
  void deleteIgnoresValuesThatDoNotFit() throws IOException {
    KafkaMessage message = buildMessage(TEXT_FIELD, "'op':'d','before':{'id':1,'v':'long'}");
    assertEquals(List.of("- 1"), Messages.load(decoder, message, "varchar(1)"));
  }

  @Test
  void changedSchemaIsReadAgain() throws IOException {
    Messages.load(decoder, buildInsert("'type':'int32'", "1"), "text");
    KafkaMessage message = buildInsert("'name':'Date'", "1");
    assertEquals(List.of("+ 1 1970-01-02"), Messages.load(decoder, message, "text"));
  }

  @Test
  void truncateIsReportedAndHeartbeatsAreSkipped() {
    Event event = decoder.decode(buildMessage(TEXT_FIELD, "'op':'t'")).orElseThrow();
    assertInstanceOf(Event.Statement.class, event);
    assertTrue(decoder.decode(Messages.build("{'schema':{},'payload':{'ts_ms':1}}")).isEmpty());
  }
}
