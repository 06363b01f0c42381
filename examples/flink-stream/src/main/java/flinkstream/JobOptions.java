package flinkstream;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The job's properties. It records which keys were read, so that a misspelt one is an error. */
final class JobOptions {
  private static final Pattern VARIABLE = Pattern.compile("\\$\\{(\\w+)}");

  private final Map<String, String> values;
  private final Set<String> unusedKeys;

  JobOptions(Map<String, String> values) {
    this.values = values;
    this.unusedKeys = new TreeSet<>(values.keySet());
  }

  /** Reads a UTF-8 file. A value that is only {@code ${NAME}} is that environment variable. */
  static JobOptions read(Path path) throws IOException {
    var properties = new Properties();
    properties.load(new StringReader(Files.readString(path).replaceFirst("^\\x{FEFF}", "")));
    var values = new TreeMap<String, String>();
    for (String key : properties.stringPropertyNames()) {
      values.put(key, expandVariable(key, properties.getProperty(key).strip()));
    }
    return new JobOptions(values);
  }

  private static String expandVariable(String key, String value) {
    Matcher reference = VARIABLE.matcher(value);
    if (!reference.matches()) {
      return value;
    }
    String expansion = System.getenv(reference.group(1));
    if (expansion == null) {
      throw new IllegalArgumentException(key + " is " + value + ", which is not set");
    }
    return expansion;
  }

  Optional<String> find(String key) {
    unusedKeys.remove(key);
    return Optional.ofNullable(values.get(key));
  }

  String get(String key) {
    return find(key).orElseThrow(() -> new IllegalArgumentException(key + " is missing"));
  }

  /** Returns the one of {@code choices} that the option names. The first is the default. */
  String getChoice(String key, String... choices) {
    String value = find(key).orElse(choices[0]);
    for (String choice : choices) {
      if (choice.equalsIgnoreCase(value)) {
        return choice;
      }
    }
    throw new IllegalArgumentException(key + " must be one of " + String.join(", ", choices));
  }

  ZoneId getTimeZone(String key) {
    return ZoneId.of(find(key).orElse("UTC"));
  }

  List<String> listKeys(String prefix) {
    return values.keySet().stream().filter(key -> key.startsWith(prefix)).sorted().toList();
  }

  /** Returns the options whose keys start with {@code prefix}, without it. */
  SortedMap<String, String> getWithPrefix(String prefix) {
    var selected = new TreeMap<String, String>();
    for (String key : listKeys(prefix)) {
      selected.put(key.substring(prefix.length()), get(key));
    }
    return selected;
  }

  void rejectUnusedKeys() {
    if (!unusedKeys.isEmpty()) {
      throw new IllegalArgumentException("unknown options: " + String.join(", ", unusedKeys));
    }
  }
}
