//! The Doris release, for the rules that differ between releases.

/// A major release. A rule must treat [`Release::Unknown`] in the way that is safe on every release.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Release {
    /// A development build, or a server that does not name a Doris release.
    #[default]
    Unknown,
    V2,
    V3,
    V4OrLater,
}

impl Release {
    /// `version_comment` is the value of `@@version_comment`, such as `Doris version doris-4.1.0-rc01-0123abc`.
    pub fn parse(version_comment: &str) -> Self {
        let version = version_comment.rsplit_once("doris-").map(|(_, version)| version);
        let major_version = version.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        match major_version {
            None | Some(0 | 1) => Self::Unknown,
            Some(2) => Self::V2,
            Some(3) => Self::V3,
            Some(4..) => Self::V4OrLater,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_parsed_from_the_version_comment() {
        for (version_comment, expected) in [
            ("Doris version doris-2.1.10-rc01-ea8ef60", Release::V2),
            ("doris version doris-3.1.4-rc02-7f5ba43 (Cloud Mode)", Release::V3),
            ("doris version doris-4.1.0-rc03-f15ec09", Release::V4OrLater),
            ("doris version doris-10.0.0-0123abc", Release::V4OrLater),
            ("doris version doris-0.0.0-trunk-0123abc", Release::Unknown),
            ("doris-sim-0.1.0", Release::Unknown),
        ] {
            assert_eq!(Release::parse(version_comment), expected, "{version_comment}");
        }
    }
}
