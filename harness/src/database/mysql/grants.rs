//! The grants of a MySQL or MariaDB account, as SHOW GRANTS prints them.

use anyhow::Result;

use super::Flavor;
use crate::database::GrantReview;
use crate::engine::{Server, Session};

/// The privileges that MySQL and MariaDB both grant on a database.
const DATABASE_PRIVILEGES: [&str; 18] = [
    "SELECT",
    "INSERT",
    "UPDATE",
    "DELETE",
    "CREATE",
    "DROP",
    "REFERENCES",
    "INDEX",
    "ALTER",
    "CREATE TEMPORARY TABLES",
    "LOCK TABLES",
    "EXECUTE",
    "CREATE VIEW",
    "SHOW VIEW",
    "CREATE ROUTINE",
    "ALTER ROUTINE",
    "EVENT",
    "TRIGGER",
];

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";
const GLOBAL_SCOPE: &str = "*.*";
const RUN_SCOPE: &str = r"`cdcbench\_%`.*";
/// The database patterns that cover every run's databases and nothing but names that begin with `cdcbench`.
const RUN_PATTERNS: [&str; 3] = [r"cdcbench\_%", "cdcbench_%", "cdcbench%"];
/// What the harness itself does in a run's databases.
const REQUIRED_ON_DATABASES: [&str; 6] = ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP"];
const REQUIRED_ON_SERVER: [&str; 2] = ["REPLICATION SLAVE", "REPLICATION CLIENT"];
/// PROCESS shows the connections of the run's accounts.
const REQUIRED_FOR_ACCOUNTS: [&str; 3] = ["CREATE USER", "PROCESS", GRANT_OPTION];
const READ_ONLY: [&str; 11] = [
    "USAGE",
    "SELECT",
    "SHOW VIEW",
    "SHOW DATABASES",
    "SHOW_ROUTINE",
    "SHOW CREATE ROUTINE",
    "PROCESS",
    "REPLICATION SLAVE",
    "REPLICATION CLIENT",
    "SLAVE MONITOR",
    "REPLICA MONITOR",
];

/// One line of SHOW GRANTS that gives privileges.
#[derive(Debug)]
struct Grant {
    privileges: Vec<String>,
    scope: String,
    grantee: String,
}

impl Grant {
    fn parse(line: &str) -> Option<Self> {
        let (list, rest) = line.strip_prefix("GRANT ")?.split_once(" ON ")?;
        let (scope, rest) = rest.split_once(" TO ")?;
        let mut privileges = split_privileges(list);
        if rest.contains(" WITH GRANT OPTION") {
            privileges.push(GRANT_OPTION.to_owned());
        }
        // MariaDB prints the password's hash after the grantee.
        let ends = [" IDENTIFIED ", " REQUIRE ", " WITH "]
            .into_iter()
            .filter_map(|clause| rest.find(clause));
        let grantee = &rest[..ends.min().unwrap_or(rest.len())];
        Some(Self {
            privileges,
            scope: scope.to_owned(),
            grantee: grantee.to_owned(),
        })
    }

    fn includes(&self, privilege: &str) -> bool {
        self.privileges
            .iter()
            .any(|held| held == privilege || (held == ALL && privilege != GRANT_OPTION))
    }

    fn get_database_pattern(&self) -> Option<&str> {
        self.scope.strip_suffix(".*").map(|name| name.trim_matches(['`', '"']))
    }

    fn is_on_run_databases(&self) -> bool {
        self.get_database_pattern()
            .is_some_and(|pattern| RUN_PATTERNS.contains(&pattern))
    }

    /// The statement that removes what this grant allows outside a run's databases, other than reading.
    fn format_revoke(&self) -> Option<String> {
        let is_excess = |privilege: &&str| {
            let name = privilege.split(" (").next().unwrap_or_default();
            !READ_ONLY.contains(&name)
        };
        let excess = Vec::from_iter(self.privileges.iter().map(String::as_str).filter(is_excess));
        if self.is_on_run_databases() || excess.is_empty() {
            return None;
        }
        // ALL PRIVILEGES and PROXY cannot be listed with others.
        let stands_alone = [ALL, "PROXY"].contains(&excess[0]);
        let list = if stands_alone {
            excess[0].to_owned()
        } else {
            excess.join(", ")
        };
        Some(format!("REVOKE {list} ON {} FROM {}", self.scope, self.grantee))
    }
}

/// Splits at the commas that are outside a column list.
fn split_privileges(list: &str) -> Vec<String> {
    let mut privileges: Vec<String> = Vec::new();
    for piece in list.split(',').map(str::trim) {
        match privileges.last_mut() {
            Some(last) if last.contains('(') && !last.ends_with(')') => *last += &format!(", {piece}"),
            // MariaDB's name for it.
            _ if piece == "BINLOG MONITOR" => privileges.push("REPLICATION CLIENT".to_owned()),
            _ => privileges.push(piece.to_owned()),
        }
    }
    privileges
}

struct AccountGrants {
    flavor: Flavor,
    grantee: String,
    has_wildcards: bool,
    /// What a new session holds.
    active: Vec<Grant>,
    /// What a session can add with SET ROLE.
    from_roles: Vec<Grant>,
}

impl AccountGrants {
    fn review(&self) -> GrantReview {
        let mut review = GrantReview::default();
        review
            .missing
            .extend(self.format_missing_on_databases(&REQUIRED_ON_DATABASES));
        review
            .missing
            .extend(self.format_missing_on_server(&REQUIRED_ON_SERVER));
        review
            .missing_for_accounts
            .extend(self.format_missing_on_databases(&list_script_privileges(self.flavor)));
        review
            .missing_for_accounts
            .extend(self.format_missing_on_server(&REQUIRED_FOR_ACCOUNTS));
        for grant in self.active.iter().chain(&self.from_roles) {
            let list = if grant.grantee == "PUBLIC" {
                &mut review.public_excess
            } else {
                &mut review.excess
            };
            if let Some(statement) = grant.format_revoke().filter(|statement| !list.contains(statement)) {
                list.push(statement);
            }
        }
        review
    }

    fn format_missing_on_server(&self, required: &[&str]) -> Option<String> {
        self.format_missing(required, GLOBAL_SCOPE, |grant| grant.scope == GLOBAL_SCOPE)
    }

    fn format_missing_on_databases(&self, required: &[&str]) -> Option<String> {
        if !self.has_wildcards {
            return self.format_missing_on_server(required);
        }
        self.format_missing(required, RUN_SCOPE, |grant| {
            grant.scope == GLOBAL_SCOPE || grant.is_on_run_databases() || grant.get_database_pattern() == Some("%")
        })
    }

    fn format_missing(&self, required: &[&str], scope: &str, covers_scope: fn(&Grant) -> bool) -> Option<String> {
        let mut missing = required.to_vec();
        missing.retain(|privilege| {
            !self
                .active
                .iter()
                .any(|grant| covers_scope(grant) && grant.includes(privilege))
        });
        (!missing.is_empty()).then(|| format!("GRANT {} ON {scope} TO {}", missing.join(", "), self.grantee))
    }
}

/// The privileges of a script account on the run's databases.
pub fn list_script_privileges(flavor: Flavor) -> Vec<&'static str> {
    let mut privileges = DATABASE_PRIVILEGES.to_vec();
    if flavor == Flavor::Mariadb {
        privileges.push("DELETE HISTORY");
    }
    privileges
}

/// Whether `%` and `_` are wildcards in the database name of a grant. MySQL's `partial_revokes` turns them off.
pub async fn has_grant_wildcards(session: &mut Session) -> Result<bool> {
    let rows = session.query("SHOW GLOBAL VARIABLES LIKE 'partial_revokes'").await?;
    Ok(!rows.iter().any(|row| row.text(1) == "ON"))
}

pub async fn review_grants(server: &Server, flavor: Flavor) -> Result<GrantReview> {
    let mut session = server.connect(None).await?;
    let identity = session.value("SELECT CURRENT_USER()").await?;
    let (user, host) = identity.rsplit_once('@').unwrap_or((&identity, "%"));
    let grantee = format!("{}@{}", server.engine.quote(user), server.engine.quote(host));
    let has_wildcards = has_grant_wildcards(&mut session).await?;
    let active_lines = fetch_grant_lines(&mut session).await?;

    let mut role_lines = Vec::new();
    for roles in active_lines.iter().filter_map(|line| parse_granted_roles(line)) {
        // MariaDB rejects a role that is held through another one, whose listing includes it.
        if session.execute(&format!("SET ROLE {roles}")).await.is_ok() {
            role_lines.extend(fetch_grant_lines(&mut session).await?);
        }
    }
    let active = parse_grants(&active_lines);
    let from_roles = parse_grants(&role_lines);
    Ok(AccountGrants {
        flavor,
        grantee,
        has_wildcards,
        active,
        from_roles,
    }
    .review())
}

async fn fetch_grant_lines(session: &mut Session) -> Result<Vec<String>> {
    Ok(session
        .query("SHOW GRANTS")
        .await?
        .iter()
        .map(|row| row.text(0).to_owned())
        .collect())
}

fn parse_grants(lines: &[String]) -> Vec<Grant> {
    lines.iter().filter_map(|line| Grant::parse(line)).collect()
}

/// The list of roles in `GRANT roles TO account`.
fn parse_granted_roles(line: &str) -> Option<&str> {
    let (roles, _) = line.strip_prefix("GRANT ")?.split_once(" TO ")?;
    roles.starts_with(['`', '"']).then_some(roles)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLICATION: &str = "GRANT REPLICATION SLAVE, BINLOG MONITOR ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*AB'";
    const RUN_DATABASES: &str = r"GRANT ALL PRIVILEGES ON `cdcbench\_%`.* TO `u`@`%`";

    fn review_lines(lines: &[&str], has_wildcards: bool) -> GrantReview {
        let active = lines.iter().filter_map(|line| Grant::parse(line)).collect();
        let grantee = "`u`@`%`".to_owned();
        AccountGrants {
            flavor: Flavor::Mariadb,
            grantee,
            has_wildcards,
            active,
            from_roles: Vec::new(),
        }
        .review()
    }

    #[test]
    fn only_writes_outside_the_run_databases_are_excess() {
        let lines = [
            REPLICATION,
            RUN_DATABASES,
            "GRANT SELECT ON `shop`.* TO `u`@`%`",
            "GRANT SELECT (`a`, `b`), UPDATE (`a`, `b`) ON `shop`.`t` TO `u`@`%`",
            r"GRANT INSERT ON `cdcbench\_notes`.* TO `u`@`%`",
            "GRANT RELOAD, PROCESS ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*AB'",
            "GRANT SELECT, DROP ON `test`.* TO PUBLIC",
        ];
        let review = review_lines(&lines, true);

        let expected = [
            "REVOKE UPDATE (`a`, `b`) ON `shop`.`t` FROM `u`@`%`",
            r"REVOKE INSERT ON `cdcbench\_notes`.* FROM `u`@`%`",
            "REVOKE RELOAD ON *.* FROM `u`@`%`",
        ];
        assert_eq!(review.excess, expected);
        assert_eq!(review.public_excess, ["REVOKE DROP ON `test`.* FROM PUBLIC"]);
        assert_eq!(review.missing, [""; 0]);
    }

    #[test]
    fn a_pattern_grants_nothing_under_partial_revokes() {
        let review = review_lines(&[REPLICATION, RUN_DATABASES], false);

        assert_eq!(
            review.missing,
            ["GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP ON *.* TO `u`@`%`"]
        );
    }
}
