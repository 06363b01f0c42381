package flinkstream;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Decides which Doris tables a source table feeds.
 *
 * <p>Its patterns are Flink CDC's: regular expressions separated by commas, in which {@code .}
 * separates a database from a table and {@code \.} is any character.
 */
record Router(Pattern tables, Pattern excludedTables, List<Route> routes, boolean takesFirstRoute)
    implements Serializable {
  private static final Pattern ENTRY_SEPARATOR = Pattern.compile("\\s*(?<!\\\\),(?![^{]*})\\s*");
  private static final Pattern DOT_OR_ESCAPE = Pattern.compile("\\\\.|\\.");
  private static final Pattern PLACEHOLDER = Pattern.compile("<>|\\$(\\d)");
  private static final String SOURCE_SUFFIX = ".source-table";

  /** In {@code sinkTable}, {@code <>} is the source table's name, and {@code $1} a group. */
  record Route(Pattern sourceTable, String sinkTable) implements Serializable {
    Stream<TableName> apply(TableName source) {
      Matcher match = sourceTable.matcher(source.toString());
      if (!match.matches()) {
        return Stream.empty();
      }
      String[] names = sinkTable.split("\\.");
      return Stream.of(new TableName(fill(names[0], source, match), fill(names[1], source, match)));
    }

    private static String fill(String template, TableName source, MatchResult match) {
      return PLACEHOLDER
          .matcher(template)
          .replaceAll(
              placeholder -> {
                String group = placeholder.group(1);
                String name = group == null ? source.table() : match.group(Integer.parseInt(group));
                return Matcher.quoteReplacement(name);
              });
    }
  }

  static Router fromOptions(JobOptions options) {
    var routes = new ArrayList<Route>();
    for (String key : options.listKeys("route.")) {
      if (key.endsWith(SOURCE_SUFFIX)) {
        String sinkKey = key.substring(0, key.length() - SOURCE_SUFFIX.length()) + ".sink-table";
        if (!options.get(sinkKey).matches("[^.]+\\.[^.]+")) {
          throw new IllegalArgumentException(sinkKey + " must be DATABASE.TABLE");
        }
        routes.add(new Route(compileRoute(options.get(key)), options.get(sinkKey)));
      }
    }
    return new Router(
        compileSelector(options.find("tables").orElse("\\.*.\\.*")),
        compileSelector(options.find("tables.exclude").orElse("")),
        routes,
        options.getChoice("route-mode", "ALL_MATCH", "FIRST_MATCH").equals("FIRST_MATCH"));
  }

  /** Returns no table for one that is not selected, and its own name if no route matches it. */
  List<TableName> findTargets(TableName source) {
    String name = source.toString();
    if (!tables.matcher(name).matches() || excludedTables.matcher(name).matches()) {
      return List.of();
    }
    List<TableName> targets =
        routes.stream()
            .flatMap(route -> route.apply(source))
            .limit(takesFirstRoute ? 1 : routes.size())
            .distinct()
            .toList();
    return targets.isEmpty() ? List.of(source) : targets;
  }

  /** A route matches the whole of {@code DATABASE.TABLE}, with case. */
  private static Pattern compileRoute(String pattern) {
    return Pattern.compile(translate(pattern, "\\."), Pattern.DOTALL);
  }

  /** A selector matches each of the two names by itself, in either case. */
  private static Pattern compileSelector(String pattern) {
    String expression = translate(pattern, ")\\.(?:");
    return Pattern.compile(expression, Pattern.DOTALL | Pattern.CASE_INSENSITIVE);
  }

  private static String translate(String pattern, String nameSeparator) {
    Function<MatchResult, String> swapDots =
        match ->
            Matcher.quoteReplacement(
                switch (match.group()) {
                  case "." -> nameSeparator;
                  case "\\." -> ".";
                  default -> match.group();
                });
    return Arrays.stream(ENTRY_SEPARATOR.split(pattern))
        .map(entry -> "(?:" + DOT_OR_ESCAPE.matcher(entry).replaceAll(swapDots) + ")")
        .collect(Collectors.joining("|"));
  }
}
