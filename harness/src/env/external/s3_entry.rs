//! The `s3` block of an environment file.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::file::Password;
use crate::input::BadInput;
use crate::model::S3Bucket;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct S3Entry {
    /// Such as `https://s3.eu-west-1.amazonaws.com`. This machine and Doris must both reach it.
    endpoint: String,
    region: String,
    /// It must exist.
    bucket: String,
    /// A run's objects go under `PREFIX/cdcbench_RUN/`.
    #[serde(default)]
    prefix: String,
    access_key: Password,
    secret_key: Password,
    /// Name the bucket in each request's path, as most servers other than Amazon's need.
    #[serde(default)]
    path_style: bool,
}

impl S3Entry {
    pub(super) fn resolve(&self) -> Result<S3Bucket, BadInput> {
        let is_origin = |url: &Url| {
            let has_credentials = !url.username().is_empty() || url.password().is_some();
            matches!(url.scheme(), "http" | "https") && !has_credentials && url.path() == "/"
        };
        let endpoint = self.endpoint.parse().ok().filter(is_origin).ok_or_else(|| {
            BadInput::new("write `s3.endpoint` as http://HOST:PORT or https://HOST, with no account or path in it")
        })?;

        // Doris reads other characters in a path as wildcards.
        let is_plain = |name: &str| {
            let has_plain_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            has_plain_characters && !name.trim_matches('.').is_empty()
        };
        let directories = Vec::from_iter(self.prefix.split('/').filter(|name| !name.is_empty()));
        if !is_plain(&self.bucket) || !directories.iter().all(|name| is_plain(name)) {
            return Err(BadInput::new(
                "`s3.bucket` and the parts of `s3.prefix` may hold only letters, digits, `-`, `_` and `.`",
            ));
        }
        Ok(S3Bucket {
            endpoint,
            region: self.region.clone(),
            name: self.bucket.clone(),
            key_prefix: directories.iter().map(|name| format!("{name}/")).collect(),
            access_key: self.access_key.get_secret(),
            secret_key: self.secret_key.get_secret(),
            uses_path_style: self.path_style,
        })
    }
}
