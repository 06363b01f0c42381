//! What the tools share that have a configuration format of their own and load Doris.
//!
//! Such a tool implements [`ToolAdapter`]. It is told which source tables feed which Doris tables, and generates its
//! default configuration from that or rebinds the user's file.

mod config;
mod create_table;
mod doris_dialect;
mod interface;
mod mapping;
mod sql_script;
mod target_table;

pub(super) use config::create_adapted_tool;
pub(super) use create_table::{format_creations, format_name, format_text};
pub(super) use interface::{BindRequest, BoundTool, Settings, ToolAdapter};
pub(super) use mapping::{DeclaredRoute, DeclaredTransform, FileMapping};
pub(super) use sql_script::{SqlDialect, SqlStatement, SqlToken, parse_script};
pub(super) use target_table::{DorisType, SHARD_COLUMN, TargetColumn, TargetTable, plan_tables};
