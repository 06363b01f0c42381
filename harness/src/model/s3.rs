//! The S3 bucket through which a pipeline passes files to Doris.

use secrecy::SecretString;
use url::Url;

#[derive(Clone, Debug)]
pub struct S3Bucket {
    /// The scheme, the host and the port.
    pub endpoint: Url,
    pub region: String,
    pub name: String,
    /// What every key starts with. It is empty, or ends with `/`.
    pub key_prefix: String,
    pub access_key: SecretString,
    pub secret_key: SecretString,
    /// Whether the bucket is named in a request's path, and not in its host name.
    pub uses_path_style: bool,
}

impl S3Bucket {
    /// Stands for the bucket of a run that has not started.
    pub fn build_example() -> Self {
        Self {
            endpoint: Url::parse("http://s3.invalid").expect("a valid URL"),
            region: "us-east-1".into(),
            name: "cdcbench".into(),
            key_prefix: "cdcbench_run/".into(),
            access_key: "".into(),
            secret_key: "".into(),
            uses_path_style: true,
        }
    }

    /// The part of the bucket whose keys continue with `name` and a slash.
    pub fn select_directory(&self, name: &str) -> Self {
        Self {
            key_prefix: format!("{}{name}/", self.key_prefix),
            ..self.clone()
        }
    }

    /// The `s3://` URI of `name` after the key prefix.
    pub fn format_uri(&self, name: &str) -> String {
        format!("s3://{}/{}{name}", self.name, self.key_prefix)
    }
}
