//! What `doctor` finds in the `pom.xml` or a Java source of the user's own DataStream job.

use std::sync::LazyLock;

use regex::Regex;

use crate::stages::Mistake;
use crate::stages::flink::Release;

static XML_COMMENT: LazyLock<Regex> = LazyLock::new(|| compile(r"(?s)<!--.*?-->"));
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| compile(r"(?s)<dependency>.*?</dependency>"));
static PROPERTY_REFERENCE: LazyLock<Regex> = LazyLock::new(|| compile(r"\$\{([^}]+)\}"));
static CONNECTOR_IMPORT: LazyLock<Regex> = LazyLock::new(|| compile(r"(?m)^\s*import\s+org\.apache\.doris\.flink\."));
static JAVA_COMMENT_OR_STRING: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?s:/\*.*?\*/)|//.*|"(?:[^"\\\n]|\\.)*""#));
static DELETES_OFF: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\b(setDeletable|setEnableDelete|enableDelete)\s*\(\s*(?:false|Boolean\.FALSE)\s*\)"));

const CONNECTOR_PREFIX: &str = "flink-doris-connector-";

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

pub(super) fn recognizes(text: &str) -> bool {
    is_pom(text) || CONNECTOR_IMPORT.is_match(text)
}

fn is_pom(text: &str) -> bool {
    text.contains("</project>") && text.contains(CONNECTOR_PREFIX)
}

pub(super) fn find_mistakes(text: &str) -> Vec<Mistake> {
    if is_pom(text) {
        let pom = XML_COMMENT.replace_all(text, "");
        let dependencies = DEPENDENCY.find_iter(&pom);
        return dependencies
            .filter_map(|found| inspect_dependency(found.as_str(), &pom))
            .collect();
    }
    let code = JAVA_COMMENT_OR_STRING.replace_all(text, "");
    let describe_call = |call: regex::Captures| {
        Mistake::problem(format!(
            "with `{}(false)`, deleted rows stay in Doris; pass true, and give a deleted row `__DORIS_DELETE_SIGN__`",
            &call[1]
        ))
    };
    DELETES_OFF.captures_iter(&code).map(describe_call).collect()
}

fn inspect_dependency(dependency: &str, pom: &str) -> Option<Mistake> {
    const FIX: &str = "use flink-doris-connector-1.20 or -2.2, on that Flink release";
    let artifact = read_element(dependency, "artifactId", pom)?;
    let flink_version = artifact.strip_prefix(CONNECTOR_PREFIX)?.split('_').next()?;
    let version = read_element(dependency, "version", pom)?;
    // Release 1.1 added two-phase commit, and dropped Flink before 1.14.
    let has_two_phase_commit = Release::parse(&version)? >= Release::parse("1.1")?;
    let is_old_flink = Release::parse(flink_version)? < Release::parse("1.14")?;
    let text = match (has_two_phase_commit, is_old_flink) {
        (true, false) => return None,
        (true, true) => {
            format!("{artifact} has no version {version}, and its last, 1.0.3, has no two-phase commit; {FIX}")
        }
        (false, _) => format!("{artifact} {version} has no two-phase commit, so it is not exactly once; {FIX}"),
    };
    Some(Mistake::problem(text))
}

/// The text of the first element `name` in `xml`, with the properties of `pom` in place of their references.
fn read_element(xml: &str, name: &str, pom: &str) -> Option<String> {
    let expand_reference =
        |reference: &regex::Captures| find_element(pom, &reference[1]).unwrap_or(&reference[0]).to_owned();
    Some(
        PROPERTY_REFERENCE
            .replace_all(find_element(xml, name)?, expand_reference)
            .into_owned(),
    )
}

fn find_element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0.trim())
}
