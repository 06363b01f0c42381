package flinkstream;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Base64;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Runs SQL through a front end's HTTP port, so that the job needs no JDBC driver. */
final class HttpStatementRunner implements DorisCatalog.StatementRunner {
  private static final long serialVersionUID = 1;
  private static final String PATH = "/api/query/default_cluster/information_schema";
  private static final Duration TIMEOUT = Duration.ofSeconds(60);
  private static final Duration RETRY_DELAY = Duration.ofMillis(300);
  private static final int MAX_ATTEMPTS = 5;

  private final String[] frontends;
  private final String authorization;

  HttpStatementRunner(JobOptions options) {
    frontends = options.get("fenodes").split("\\s*,\\s*");
    String account = options.get("username") + ":" + options.find("password").orElse("");
    authorization =
        "Basic " + Base64.getEncoder().encodeToString(account.getBytes(StandardCharsets.UTF_8));
  }

  /** Tries each front end in turn. One that is already running two statements rejects a third. */
  @Override
  public JsonNode execute(String statement) throws IOException, InterruptedException {
    for (int attempt = 1; ; attempt++) {
      try {
        return send(frontends[attempt % frontends.length], statement);
      } catch (IOException error) {
        if (attempt == MAX_ATTEMPTS) {
          throw error;
        }
        Thread.sleep(RETRY_DELAY);
      }
    }
  }

  private JsonNode send(String frontend, String statement)
      throws IOException, InterruptedException {
    String body = Json.MAPPER.createObjectNode().put("stmt", statement).toString();
    HttpRequest request =
        HttpRequest.newBuilder(URI.create("http://" + frontend + PATH))
            .version(HttpClient.Version.HTTP_1_1)
            .timeout(TIMEOUT)
            .header("Authorization", authorization)
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(body))
            .build();
    try (HttpClient client = HttpClient.newHttpClient()) {
      String reply = client.send(request, HttpResponse.BodyHandlers.ofString()).body();
      JsonNode result = Json.MAPPER.readTree(reply);
      if (result.path("code").asInt(-1) != 0) {
        throw new IOException("Doris rejected `" + statement + "`: " + reply);
      }
      return result.at("/data/data");
    }
  }
}
