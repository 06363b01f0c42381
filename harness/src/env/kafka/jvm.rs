//! The command line and the files of a JVM that runs a broker or a Connect worker.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::class_archive::{ClassList, SHARED_OPTIONS};
use crate::model::KafkaRuntime;
use crate::process::Launch;

const LOG_SETTINGS: [(&str, &str); 8] = [
    ("appender.console.type", "Console"),
    ("appender.console.name", "console"),
    ("appender.console.layout.type", "PatternLayout"),
    ("appender.console.layout.pattern", "%d{ISO8601} %p %m (%c)%n"),
    ("rootLogger.level", "WARN"),
    ("rootLogger.appenderRef.console.ref", "console"),
    ("logger.debezium.name", "io.debezium.connector"),
    ("logger.debezium.level", "INFO"),
];

/// What a JVM gets unless the variables of Kafka's own scripts are set.
#[derive(Clone, Copy)]
pub struct JvmDefaults {
    /// `KAFKA_HEAP_OPTS` replaces it.
    pub max_heap: &'static str,
    /// `KAFKA_JVM_PERFORMANCE_OPTS` replaces them.
    pub performance_options: &'static str,
}

/// Runs `main_class` in `directory`, which is private.
pub fn prepare_jvm(
    runtime: &KafkaRuntime,
    name: &str,
    directory: &Path,
    defaults: JvmDefaults,
    main_class: &str,
) -> Result<Launch> {
    let log_settings_path = directory.join("log4j2.properties");
    std::fs::write(&log_settings_path, format_properties(LOG_SETTINGS))?;
    let heap_options =
        std::env::var("KAFKA_HEAP_OPTS").unwrap_or_else(|_| format!("-Xms128m -Xmx{}", defaults.max_heap));
    let performance_options =
        std::env::var("KAFKA_JVM_PERFORMANCE_OPTS").unwrap_or_else(|_| defaults.performance_options.into());
    let class_list = ClassList::locate(runtime, main_class, directory);
    Ok(Launch::new(name, &runtime.java)
        .args(heap_options.split_whitespace())
        .args(performance_options.split_whitespace())
        .args(SHARED_OPTIONS)
        .args(class_list.as_ref().map(ClassList::format_jvm_option))
        .arg("-XX:+ExitOnOutOfMemoryError")
        // A killed JVM leaves its performance data and its unpacked native libraries behind.
        .arg("-XX:-UsePerfData")
        .arg(format!("-Djava.io.tmpdir={}", directory.display()))
        .arg(format!("-Dlog4j2.configurationFile={}", log_settings_path.display()))
        .arg("-cp")
        .arg(&runtime.class_path)
        .arg(main_class)
        .dir(directory))
}

/// A Java properties file, in ASCII.
pub fn format_properties(properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut text = String::new();
    for (key, value) in properties {
        push_escaped(&mut text, key.as_ref(), &[' ', '=', ':', '#', '!']);
        text.push('=');
        if value.as_ref().starts_with(' ') {
            text.push('\\');
        }
        push_escaped(&mut text, value.as_ref(), &[]);
        text.push('\n');
    }
    text
}

fn push_escaped(text: &mut String, raw_text: &str, separators: &[char]) {
    for character in raw_text.chars() {
        if character == '\\' || separators.contains(&character) {
            text.extend(['\\', character]);
        } else if matches!(character, ' '..='~') {
            text.push(character);
        } else {
            for unit in character.encode_utf16(&mut [0; 2]) {
                write!(text, "\\u{unit:04x}").expect("a String accepts any text");
            }
        }
    }
}
