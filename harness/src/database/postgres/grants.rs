//! The attributes, memberships and grants of a PostgreSQL role.

use anyhow::{Context, Result};
use cdcbench_connection::postgres::{MIN_VERSION, VERSION_AND_POOLER_QUERY};

use super::ENGINE;
use crate::database::GrantReview;
use crate::engine::{Server, Session, SqlError};
use crate::input::BadInput;

/// Before this release only a superuser may create a role with REPLICATION.
const MIN_VERSION_FOR_CREATEROLE: u32 = 16;

const ATTRIBUTES: &str = "\
    SELECT rolsuper, rolcreatedb, rolcreaterole, rolreplication,
           EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) AS is_rds
    FROM pg_roles WHERE rolname = current_user";

/// A role can act as any role that it is a member of. The listed ones can only read.
const EXCESS_MEMBERSHIPS: &str = "\
    SELECT format('REVOKE %s FROM %I', roleid::regrole, current_user) FROM pg_auth_members
    WHERE pg_get_userbyid(member) = current_user AND pg_get_userbyid(roleid) NOT IN (
      'rds_replication', 'pg_monitor', 'pg_read_all_data', 'pg_read_all_settings', 'pg_read_all_stats')";

const OWNED_DATABASES: &str = "\
    SELECT format('ALTER DATABASE %I OWNER TO another_role', datname) FROM pg_database
    WHERE pg_get_userbyid(datdba) = current_user AND NOT starts_with(datname, 'cdcbench_')";

/// The other databases in which the role owns an object or is named in a grant.
const DATABASES_WITH_GRANTS: &str = "\
    SELECT DISTINCT datname FROM pg_shdepend JOIN pg_database ON pg_database.oid = dbid
    WHERE refclassid = 'pg_authid'::regclass AND pg_get_userbyid(refobjid) = current_user
      AND datallowconn AND NOT starts_with(datname, 'cdcbench_')";

/// Runs in one of those databases. Before version 15, `PUBLIC` has `CREATE` on the schema `public` by default.
const EXCESS_GRANTS: &str = "\
    SELECT format('REASSIGN OWNED BY %I TO another_role', current_user) FROM pg_shdepend
    WHERE deptype = 'o' AND pg_get_userbyid(refobjid) = current_user
      AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    UNION SELECT format('REVOKE CREATE ON SCHEMA %I FROM %s%I', nspname,
        CASE WHEN has_schema_privilege('public', oid, 'CREATE') THEN 'PUBLIC, ' END, current_user)
    FROM pg_namespace WHERE has_schema_privilege(oid, 'CREATE') AND NOT starts_with(nspname, 'pg_')
    UNION SELECT format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON %s FROM %I', oid::regclass, current_user)
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'f') AND relnamespace <> 'pg_catalog'::regnamespace
      AND (has_table_privilege(oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(oid, 'INSERT, UPDATE'))
    ORDER BY 1 LIMIT 20";

pub async fn review_grants(server: &Server) -> Result<GrantReview> {
    let mut session = server.connect(None).await?;
    let version = fetch_supported_version(&mut session).await?;
    let rows = session.query(ATTRIBUTES).await?;
    let row = rows.first().context("pg_roles has no row for the current user")?;
    let is_set = |column| row.get(column) == Some("t");
    let mut review = GrantReview::default();
    if is_set("rolsuper") {
        return Ok(review);
    }

    let alter_role = |attribute| format!("ALTER ROLE {} {attribute}", ENGINE.quote(&server.account.user));
    if !is_set("rolcreatedb") {
        review.missing.push(alter_role("CREATEDB"));
    }
    if !is_set("rolreplication") && !is_set("is_rds") {
        review.missing.push(alter_role("REPLICATION"));
    }
    if version < MIN_VERSION_FOR_CREATEROLE {
        review.missing_for_accounts.push(alter_role("SUPERUSER"));
    } else if is_set("rolcreaterole") && is_set("rolreplication") {
        return Ok(review);
    } else {
        review.missing_for_accounts.push(alter_role("CREATEROLE REPLICATION"));
    }

    if is_set("rolcreaterole") {
        review.excess.push(alter_role("NOCREATEROLE"));
    }
    review
        .excess
        .extend(query_column(&mut session, EXCESS_MEMBERSHIPS).await?);
    review.excess.extend(query_column(&mut session, OWNED_DATABASES).await?);
    for database in query_column(&mut session, DATABASES_WITH_GRANTS).await? {
        let statements = list_excess_grants(server, &database).await?;
        review.excess.extend(
            statements
                .iter()
                .map(|statement| format!("{statement} /* in database {database} */")),
        );
    }
    Ok(review)
}

/// Rejects a pooler, which would hand a run's lock, role and settings to its other clients.
async fn fetch_supported_version(session: &mut Session) -> Result<u32> {
    let rows = session.query(VERSION_AND_POOLER_QUERY).await?;
    let row = rows.first().context("pg_settings has no row for application_name")?;
    let version = row.text(0).parse()?;
    let is_pooled = row.text(1) == "t";
    if is_pooled {
        let message = "it is a connection pooler, and a run needs its own sessions; set `address` to PostgreSQL itself";
        return Err(BadInput::new(message).into());
    }
    if version < MIN_VERSION {
        return Err(BadInput(format!(
            "it is PostgreSQL {version}; upgrade it to {MIN_VERSION} or later"
        ))
        .into());
    }
    Ok(version)
}

async fn list_excess_grants(server: &Server, database: &str) -> Result<Vec<String>> {
    /// `pg_hba.conf` has no entry, or the role lacks CONNECT.
    const LOGIN_DENIED: [&str; 2] = ["28000", "42501"];
    match server.connect(Some(database)).await {
        Ok(mut session) => query_column(&mut session, EXCESS_GRANTS).await,
        Err(SqlError::Refused { state, .. }) if LOGIN_DENIED.contains(&state.as_str()) => Ok(Vec::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read the account's grants in database {database}")),
    }
}

async fn query_column(session: &mut Session, sql: &str) -> Result<Vec<String>> {
    Ok(session
        .query(sql)
        .await?
        .iter()
        .map(|row| row.text(0).to_owned())
        .collect())
}
