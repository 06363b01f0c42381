//! Queries for the source rows on which a transform may have another value than in Java.

use crate::plan::{Ambiguity, Output, SourceQuery};
use crate::select::Select;

/// What an ambiguous expression decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Filter,
    /// By its index in the layout.
    Column(usize),
}

/// Selects the source rows that one [`Ambiguity`] applies to.
pub(crate) struct AmbiguityQuery {
    pub(crate) server: usize,
    pub(crate) select: Select,
    pub(crate) subject: Subject,
    pub(crate) reason: &'static str,
}

impl AmbiguityQuery {
    /// `outputs` are in the layout's order, and `select` reads them.
    pub(crate) fn list(query: &SourceQuery, outputs: &[Option<&Output>], select: &Select) -> Vec<Self> {
        let build_query = |subject, ambiguity: &Ambiguity| {
            let mut select = select.clone();
            let row_filter = query.filter.iter().filter(|_| subject != Subject::Filter);
            let conditions: Vec<_> = row_filter.chain([&ambiguity.condition]).map(String::as_str).collect();
            select.filter = Some(conditions.join(" AND "));
            Self {
                server: query.server,
                select,
                subject,
                reason: ambiguity.reason,
            }
        };
        let mut queries: Vec<_> = query
            .filter_ambiguities
            .iter()
            .map(|ambiguity| build_query(Subject::Filter, ambiguity))
            .collect();
        for (index, output) in outputs.iter().enumerate() {
            let ambiguities = output.iter().flat_map(|output| &output.ambiguities);
            queries.extend(ambiguities.map(|ambiguity| build_query(Subject::Column(index), ambiguity)));
        }
        queries
    }
}
