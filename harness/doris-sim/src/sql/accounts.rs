//! Parses CREATE USER, DROP USER, GRANT and REVOKE.

use std::fmt;

use sqlparser::tokenizer::Token;

use super::tokens::Tokens;
use crate::error::{DorisError, Outcome, doris_error};

#[derive(Debug)]
pub enum AccountChange {
    Create {
        user: String,
        password: String,
        if_not_exists: bool,
    },
    Drop {
        user: String,
        if_exists: bool,
    },
    Grant(Grant),
    Revoke(Grant),
}

#[derive(Debug)]
pub struct Grant {
    pub privileges: Vec<Privilege>,
    pub scope: Scope,
    pub user: String,
}

/// In the order in which SHOW GRANTS lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Privilege {
    Node,
    Admin,
    Grant,
    Select,
    Load,
    Alter,
    Create,
    Drop,
}

impl Privilege {
    const ALL: [Self; 8] = [
        Self::Node,
        Self::Admin,
        Self::Grant,
        Self::Select,
        Self::Load,
        Self::Alter,
        Self::Create,
        Self::Drop,
    ];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Node => "Node_priv",
            Self::Admin => "Admin_priv",
            Self::Grant => "Grant_priv",
            Self::Select => "Select_priv",
            Self::Load => "Load_priv",
            Self::Alter => "Alter_priv",
            Self::Create => "Create_priv",
            Self::Drop => "Drop_priv",
        }
    }
}

/// What a grant covers. Doris compares names exactly: `%` and `_` are not wildcards.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Global,
    /// The catalog `internal`.
    Catalog,
    ExternalCatalog(String),
    Database(String),
    Table(String, String),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Global => f.write_str("*"),
            Self::Catalog => f.write_str("internal"),
            Self::ExternalCatalog(name) => f.write_str(name),
            Self::Database(database) => write!(f, "internal.{database}"),
            Self::Table(database, table) => write!(f, "internal.{database}.{table}"),
        }
    }
}

/// `None` if the tokens begin another kind of statement.
pub fn parse_account_change(tokens: &mut Tokens) -> Outcome<Option<AccountChange>> {
    let change = if tokens.words("CREATE USER") {
        let if_not_exists = tokens.words("IF NOT EXISTS");
        let user = parse_user(tokens)?;
        let password = tokens.after("IDENTIFIED BY", Tokens::string)?.unwrap_or_default();
        AccountChange::Create {
            user,
            password,
            if_not_exists,
        }
    } else if tokens.words("DROP USER") {
        AccountChange::Drop {
            if_exists: tokens.words("IF EXISTS"),
            user: parse_user(tokens)?,
        }
    } else if tokens.words("GRANT") {
        AccountChange::Grant(parse_grant(tokens, "TO")?)
    } else if tokens.words("REVOKE") {
        AccountChange::Revoke(parse_grant(tokens, "FROM")?)
    } else {
        return Ok(None);
    };
    Ok(Some(change))
}

fn parse_grant(tokens: &mut Tokens, preposition: &str) -> Outcome<Grant> {
    let privileges = tokens.list(parse_privilege)?;
    tokens.expect_words("ON")?;
    let scope = parse_scope(tokens)?;
    tokens.expect_words(preposition)?;
    Ok(Grant {
        privileges,
        scope,
        user: parse_user(tokens)?,
    })
}

fn parse_privilege(tokens: &mut Tokens) -> Outcome<Privilege> {
    for privilege in Privilege::ALL {
        if tokens.words(privilege.get_name()) {
            return Ok(privilege);
        }
    }
    Err(tokens.unexpected("a privilege"))
}

fn parse_scope(tokens: &mut Tokens) -> Outcome<Scope> {
    let mut parts = Vec::new();
    loop {
        parts.push(if tokens.eat(&Token::Mul) {
            "*".to_owned()
        } else {
            tokens.name()?
        });
        if !tokens.eat(&Token::Period) {
            break;
        }
    }
    let parts = Vec::from_iter(parts.iter().map(String::as_str));
    match parts[..] {
        ["*", "*", "*"] => Ok(Scope::Global),
        ["internal", "*", "*"] | ["*", "*"] => Ok(Scope::Catalog),
        [catalog, "*", "*"] => Ok(Scope::ExternalCatalog(catalog.into())),
        ["*", ..] | [_, "*", _] => Err(doris_error!("Do not support format: {}", parts.join("."))),
        ["internal", database, "*"] | [database, "*"] => Ok(Scope::Database(database.into())),
        ["internal", database, table] | [database, table] => Ok(Scope::Table(database.into(), table.into())),
        _ => Err(DorisError::not_implemented(format_args!(
            "a grant on {}",
            parts.join(".")
        ))),
    }
}

/// `name`, `'name'` or either of them followed by `@'%'`.
fn parse_user(tokens: &mut Tokens) -> Outcome<String> {
    let mut user = if tokens.at_string() {
        tokens.string()?
    } else {
        tokens.name()?
    };
    // The tokenizer takes an `@` into an unquoted name.
    let has_host = tokens.eat(&Token::AtSign) || user.ends_with('@');
    if has_host && tokens.string()? != "%" {
        return Err(DorisError::not_implemented("a user with a host other than '%'"));
    }
    user.truncate(user.trim_end_matches('@').len());
    Ok(user)
}
