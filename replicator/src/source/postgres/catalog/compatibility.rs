//! Adapts the catalog queries to releases that lack some of the columns and tables that they read.

/// A part of a query that needs `min_version`, and its equivalent on an older release.
struct Fallback {
    min_version: u32,
    fragment: &'static str,
    replacement: &'static str,
}

const FALLBACKS: [Fallback; 4] = [
    Fallback {
        min_version: 14,
        fragment: "i.inhdetachpending",
        replacement: "false",
    },
    Fallback {
        min_version: 14,
        fragment: "rngmultitypid",
        replacement: "NULL",
    },
    Fallback {
        min_version: 15,
        fragment: "prqual IS NOT NULL OR prattrs IS NOT NULL",
        replacement: "false",
    },
    Fallback {
        min_version: 15,
        fragment: "pg_publication_namespace",
        replacement: "(SELECT xmin, oid, oid AS pnpubid, oid AS pnnspid FROM pg_publication WHERE false) no_schemas",
    },
];

/// `query` must not contain the user's names yet, since a name could equal a fragment.
pub fn adapt_query(query: &str, version: u32) -> String {
    let needed = FALLBACKS.iter().filter(|fallback| version < fallback.min_version);
    needed.fold(query.to_owned(), |query, fallback| {
        query.replace(fallback.fragment, fallback.replacement)
    })
}
