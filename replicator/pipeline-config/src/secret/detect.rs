//! Recognizes secrets by the name of their key, and credentials by their syntax.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// These match anywhere in a key, whatever separates its words: `api_key`, `apiKey`, `s3.api-key.id`.
const SECRET_SUBSTRINGS: &[&str] = &[
    "accesskey",
    "accountkey",
    "apikey",
    "authcode",
    "authorization",
    "connectionstring",
    "credential",
    "encryptionkey",
    "jaas",
    "licensekey",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "signingkey",
    "userinfo",
];

/// These match only at the end of a word, which excludes `loads.name` and `tokenizer`.
const SECRET_WORD_SUFFIXES: &[&str] = &["dsn", "pwd", "token"];

/// These match only as a key's last word, which excludes `bypass` and `SSH_AUTH_SOCK`.
const SECRET_LAST_WORDS: &[&str] = &["auth", "cookie", "pass"];

/// The capture group of each is a credential.
static CREDENTIAL_PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let url_password = r#"(?-u)://[^\s/:"]*:([^\s/"]+)@"#;
    let go_dsn_password = r#"(?-u)\w:([^\s/"]+)@(?:tcp|unix)\("#;
    let authorization_header = r#"(?i-u)authorization["']?[:=] *["']?(?:basic|bearer) +([\w+/=.~-]+)"#;
    [url_password, go_dsn_password, authorization_header].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// The key of a URL parameter or of a property in a connection string, with its equals sign.
static PARAMETER_KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[\w.-]+=").expect("a valid pattern"));

/// Whether the value of the setting or variable named `key` is secret.
pub fn is_secret_key(key: &str) -> bool {
    let words = split_words(key);
    let joined_words = words.concat();
    let has_secret_suffix = |word: &String| SECRET_WORD_SUFFIXES.iter().any(|suffix| word.ends_with(suffix));
    SECRET_SUBSTRINGS
        .iter()
        .any(|substring| joined_words.contains(substring))
        || words.iter().any(has_secret_suffix)
        || words
            .last()
            .is_some_and(|word| SECRET_LAST_WORDS.contains(&word.as_str()))
}

/// Whether `text`, which may be a malformed line of a file, is unsafe to quote in an error.
pub fn may_contain_secret(text: &str) -> bool {
    text.contains('@') || text.split([':', '=']).any(is_secret_key)
}

/// The lower-case words of `key`, split at punctuation and where camel case starts a word.
fn split_words(key: &str) -> Vec<String> {
    let mut spaced_key = String::new();
    let mut follows_lowercase = false;
    for character in key.chars() {
        if follows_lowercase && character.is_uppercase() {
            spaced_key.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        spaced_key.push(character);
    }
    let words = spaced_key.split(|character: char| !character.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The credentials in URLs, connection strings and HTTP headers. Each range starts and ends next to ASCII.
pub(super) fn find_credentials(text: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for pattern in CREDENTIAL_PATTERNS.iter() {
        let credentials = pattern.captures_iter(text).filter_map(|captures| captures.get(1));
        ranges.extend(credentials.map(|credential| credential.range()));
    }
    for key in PARAMETER_KEY.find_iter(text) {
        if is_secret_key(&String::from_utf8_lossy(key.as_bytes())) {
            let is_in_value = |byte: &&u8| !byte.is_ascii_whitespace() && !b"&;\"'`".contains(byte);
            let value_length = text[key.end()..].iter().take_while(is_in_value).count();
            ranges.push(key.end()..key.end() + value_length);
        }
    }
    let is_literal = |range: &Range<usize>| !range.is_empty() && !text[range.clone()].starts_with(b"${");
    ranges.retain(is_literal);
    ranges
}
