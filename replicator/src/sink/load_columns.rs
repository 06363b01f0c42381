//! How a load tells Doris which columns its rows have.

use super::encode::DELETE_SIGN;
use super::sql;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LoadColumns {
    /// The value of the `columns` header.
    Listed(String),
    /// All of the table's columns. One that a row lacks gets its default, as one that is not listed does.
    All,
}

impl LoadColumns {
    /// For a load whose rows have the columns `names`, and the delete sign.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut list = String::new();
        for name in names {
            if !is_listable(name) {
                return Self::All;
            }
            list += &sql::name(name);
            list.push(',');
        }
        Self::Listed(list + DELETE_SIGN)
    }

    /// The name and the value of the HTTP header.
    pub fn get_header(&self) -> (&'static str, &str) {
        match self {
            Self::Listed(list) => ("columns", list),
            Self::All => ("hidden_columns", DELETE_SIGN),
        }
    }
}

/// Doris 4 matches a listed name that has a dot to no column, and discards its values with no error. An HTTP header
/// cannot hold a control character.
fn is_listable(name: &str) -> bool {
    !name.contains(|character: char| character == '.' || character.is_control())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_listed_unless_the_header_cannot_name_one() {
        let build_columns = |name: &str| LoadColumns::new(&["id".to_owned(), name.to_owned()]);

        assert_eq!(
            build_columns("a,`b").get_header(),
            ("columns", "`id`,`a,``b`,__DORIS_DELETE_SIGN__")
        );
        for name in ["a.b", "a\nb"] {
            assert_eq!(
                build_columns(name).get_header(),
                ("hidden_columns", "__DORIS_DELETE_SIGN__")
            );
        }
    }
}
