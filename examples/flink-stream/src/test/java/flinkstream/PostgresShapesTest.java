package flinkstream;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.junit.jupiter.api.Test;

class PostgresShapesTest {
  private static JsonNode parse(String json) {
    return Json.parse(Messages.build(json).value(), 0);
  }

  private static String formatGeometry(String extensions, int[] header, double... coordinates) {
    int length = 1 + header.length * Integer.BYTES + coordinates.length * Double.BYTES;
    ByteBuffer binary = ByteBuffer.allocate(length).put((byte) 0);
    Arrays.stream(header).forEach(binary::putInt);
    Arrays.stream(coordinates).forEach(binary::putDouble);
    String text = Base64.getEncoder().encodeToString(binary.array());
    return PostgresShapes.formatGeometry(
        parse("{'wkb':'" + text + "','extensions':{" + extensions + "}}"));
  }

  @Test
  void numbersArePrintedAsPostgresPrintsThem() {
    JsonNode line = parse("{'a':1.0,'b':-1.5e-7,'c':1e20}");
    assertEquals("{1,-1.5e-07,1e+20}", PostgresShapes.formatLine(line));
    JsonNode circle = parse("{'center':{'x':0.0,'y':0.5},'radius':30.0}");
    assertEquals("<(0,0.5),30>", PostgresShapes.formatCircle(circle));
  }

  @Test
  void wellKnownBinaryBecomesTheOriginalShape() {
    int[] segment = {2, 2};
    assertEquals("[(1,2),(3,4)]", formatGeometry("'type':'lseg'", segment, 1, 2, 3, 4));
    assertEquals(
        "((1,2),(3,4))", formatGeometry("'type':'path','closed':'true'", segment, 1, 2, 3, 4));

    int[] ring = {3, 1, 5};
    double[] corners = {3, 4, 3, 2, 1, 2, 1, 4, 3, 4};
    assertEquals("(3,4),(1,2)", formatGeometry("'type':'box'", ring, corners));
    assertEquals("((3,4),(3,2),(1,2),(1,4))", formatGeometry("'type':'polygon'", ring, corners));
  }
}
