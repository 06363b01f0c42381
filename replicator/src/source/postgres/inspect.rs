//! Looking at the server without changing it.

use super::Context;
use super::catalog::{Catalog, Standing};
use super::ownership::Claims;
use super::preflight::{self, Server};
use super::slot::Slot;
use super::survey::Survey;
use crate::model::{Result, TableName};
use crate::source::{Finding, Inspection, OpenRequest};

/// The findings that hold whatever the pipeline has saved.
pub async fn inspect(context: &Context) -> Result<Inspection> {
    let mut connection = context.connection().await?;
    let server = Server::read(&mut connection, context).await?;
    let slot = Slot::find(&mut connection, &context.settings.slot).await?;
    let findings = server.findings(context, slot.as_ref());
    if !server.has_readable_catalog() {
        return Ok(Inspection {
            tables: Vec::new(),
            findings,
        });
    }
    let catalog = Catalog::read(&mut connection, context, &Claims::default()).await?;
    Ok(add_tables(findings, &catalog, context))
}

/// The findings of a start with `request`.
pub async fn inspect_start(context: &Context, request: &OpenRequest) -> Result<Inspection> {
    let mut connection = context.connection().await?;
    let mut survey = Survey::read(&mut connection, context, request).await?;
    let slot = Slot::find(&mut connection, &context.settings.slot).await?;
    let mut findings = survey.list_server_findings(context, slot.as_ref());
    if !survey.server.has_readable_catalog() {
        return Ok(Inspection {
            tables: Vec::new(),
            findings,
        });
    }
    let catalog = survey.read_catalog(&mut connection, context).await?;
    let access = survey.determine_slot_access(context, slot.as_ref(), &catalog);
    findings.extend(survey.list_slot_findings(context, slot.as_ref(), &access));
    Ok(add_tables(findings, &catalog, context))
}

pub async fn list_tables(context: &Context) -> Result<Vec<TableName>> {
    let sql = "SELECT coalesce(json_agg(json_build_array(schemaname, tablename)), '[]') FROM pg_tables \
               WHERE schemaname NOT IN ('pg_catalog', 'information_schema')";
    let names: Vec<(String, String)> = context.connection().await?.json(sql).await?;
    let database = &context.settings.database;
    let qualify = |(schema, table)| TableName {
        database: database.clone(),
        schema: Some(schema),
        table,
    };
    Ok(names.into_iter().map(qualify).collect())
}

fn add_tables(mut findings: Vec<Finding>, catalog: &Catalog, context: &Context) -> Inspection {
    findings.extend(preflight::table_findings(catalog, context));
    let usable = catalog
        .entries
        .values()
        .filter(|entry| !matches!(entry.standing, Standing::Refused(_)));
    Inspection {
        tables: usable.map(|entry| entry.table.schema()).collect(),
        findings,
    }
}
