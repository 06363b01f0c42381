//! The HTTP endpoints of FEs and BEs, other than the load itself.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Store;
use super::http_query::{JsonRows, build_error_response};
use super::query::{Request, Session};
use super::schema::Column;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::http::{Connection, Head, Response};
use crate::rpc::{NodeName, Role};
use crate::sql::{Aggregation, Privilege, Scope};
use crate::tls::Stream;
use crate::value::Type;

const MAX_BODY_BYTES: usize = 100 << 20;

impl Store {
    pub(super) fn answer_for_backend(&self, backend: NodeName, head: &Head) -> Response {
        // A BE decodes the path of a load, and no other.
        let segments: Vec<_> = head.get_encoded_segments().collect();
        match (head.method.as_str(), segments.as_slice()) {
            ("PUT", ["api", database, "_stream_load_2pc"] | ["api", database, _, "_stream_load_2pc"]) => {
                self.decide(database, head)
            }
            ("GET", []) => Response::Text("doris-sim\n".into()),
            ("GET", ["api", "health"]) => Response::json(&json!({"status": "OK", "msg": "OK"})),
            ("GET", ["metrics"]) => Response::Text(self.state().backend_metrics(backend)),
            ("GET", ["api", "_load_error_log"]) => {
                let txn = head.parameter("file").and_then(|file| file.parse().ok());
                let log = self
                    .state()
                    .error_logs
                    .iter()
                    .find(|(id, _)| Some(*id) == txn)
                    .map(|(_, log)| log.clone());
                log.map_or_else(|| Response::NotFound("no such error log\n".into()), Response::Text)
            }
            _ => Response::not_found(head),
        }
    }

    pub(super) fn serve_frontend_http(self: &Arc<Self>, frontend: NodeName, stream: Stream) -> io::Result<()> {
        let mut client = Connection::new(stream);
        while let Some(head) = client.next()? {
            let mut body = Vec::new();
            if head.method != "PUT" {
                client.read_body(&head, &mut |piece| {
                    body.extend_from_slice(piece);
                    if body.len() > MAX_BODY_BYTES {
                        Err(io::ErrorKind::FileTooLarge.into())
                    } else {
                        Ok(())
                    }
                })?;
            }
            client.reply(&self.answer_for_frontend(frontend, &head, &body))?;
        }
        Ok(())
    }

    fn answer_for_frontend(self: &Arc<Self>, frontend: NodeName, head: &Head, body: &[u8]) -> Response {
        let segments = head.segments();
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        let credentials = head.credentials().unwrap_or_default();
        let user = credentials.0.as_str();
        let data = match (head.method.as_str(), segments.as_slice()) {
            ("GET", []) => return Response::Text("doris-sim\n".into()),
            // The FE's web server rejects an encoded `%`, `/` or `\` as an ambiguous path.
            _ if segments.iter().any(|segment| segment.contains(['%', '/', '\\'])) => return Response::BadRequest,
            _ if !self.state().cluster.has_frontend(frontend) => Err(doris_error!("not ready")),
            ("GET", ["metrics"]) => return Response::Text(self.state().frontend_metrics(frontend)),
            ("GET", ["api", "bootstrap"]) => Ok(json!({})),
            ("GET", ["api", "health"]) => Ok(self.health()),
            _ if self.state().accounts.authenticate(&credentials).is_err() => {
                return build_unauthorized_response(format!("Access denied for {user}"));
            }
            (
                "PUT",
                ["api", _, _, "_stream_load"] | ["api", _, "_stream_load_2pc"] | ["api", _, _, "_stream_load_2pc"],
            ) => {
                let failed = |error: DorisError| Response::json(&json!({"status": "FAILED", "msg": error.to_string()}));
                return self
                    .coordinator_for(head, user)
                    .map_or_else(failed, |backend| self.redirect(head, backend));
            }
            ("GET", ["api", database, "get_load_state"]) => match self.master_if_not(frontend) {
                Some(master) => return self.redirect(head, master),
                None => self.load_state(database, head),
            },
            ("GET", ["api", "backends"]) => Ok(self.backends(head)),
            ("GET", ["rest", "v2", "manager", "node", kind @ ("backends" | "frontends")]) => {
                self.list_nodes(self.open_session(frontend, user), kind)
            }
            ("GET", ["api", "enable_light_schema_change", database, table]) => {
                self.allows_light_change(database, table, body)
            }
            ("GET", ["api", database, table, "_schema"]) => {
                let scope = Scope::Table((*database).to_owned(), (*table).to_owned());
                if let Err(denial) = self.state().accounts.require_privilege(user, Privilege::Select, &scope) {
                    return build_unauthorized_response(denial.0);
                }
                self.table_schema(database, table)
            }
            ("POST", ["api", "query", "default_cluster" | "internal", database]) => {
                if let Err(denial) = self.authorize_http_sql(user) {
                    return build_unauthorized_response(denial.0);
                }
                return self.answer_query(self.open_session(frontend, user), database, head, body);
            }
            _ => return Response::not_found(head),
        };
        envelope(data)
    }

    fn authorize_http_sql(&self, user: &str) -> Outcome<()> {
        let state = self.state();
        require!(
            !state.restricts_http_sql || state.accounts.has_privilege(user, Privilege::Admin, &Scope::Global),
            "Access denied; you need (at least one of) the Admin_priv privilege(s) for this operation"
        );
        Ok(())
    }

    fn redirect(&self, head: &Head, to: SocketAddr) -> Response {
        let (user, password) = head.credentials().unwrap_or_default();
        let password = utf8_percent_encode(&password, NON_ALPHANUMERIC);
        let scheme = self.state().cluster.get_http_scheme(to);
        Response::Redirect(format!("{scheme}://{user}:{password}@{to}{}?{}", head.path, head.query))
    }

    fn coordinator_for(&self, head: &Head, user: &str) -> Outcome<SocketAddr> {
        require!(
            head.load_target().is_none() || head.says("expect", "100-continue"),
            "There is no 100-continue header"
        );
        if let Some((database, table)) = head.load_target() {
            self.state()
                .accounts
                .require_privilege(user, Privilege::Load, &Scope::Table(database, table))?;
        }
        self.state()
            .cluster
            .next_coordinator()
            .ok_or_else(|| doris_error!("No backend load available."))
    }

    fn master_if_not(&self, frontend: NodeName) -> Option<SocketAddr> {
        let cluster = &self.state().cluster;
        cluster.http_address(Role::Frontend, cluster.master.filter(|master| *master != frontend)?)
    }

    fn load_state(&self, database: &str, head: &Head) -> Outcome<Value> {
        let label = head
            .parameter("label")
            .ok_or_else(|| doris_error!("No label selected"))?;
        let found = self.state().catalog.database(database)?.transactions.by_label(&label);
        Ok(found
            .map_or("UNKNOWN".to_owned(), |(_, status)| status.to_string())
            .into())
    }

    fn health(&self) -> Value {
        let cluster = &self.state().cluster;
        let alive = cluster
            .backends
            .iter()
            .filter(|backend| cluster.is_alive(Role::Backend, backend.name));
        json!({"total_backend_num": cluster.backends.len(), "online_backend_num": alive.count()})
    }

    fn backends(&self, head: &Head) -> Value {
        let only_alive = head.parameter("is_alive").as_deref() == Some("true");
        let cluster = &self.state().cluster;
        let backends = cluster.backends.iter().filter_map(|backend| {
            let alive = cluster.is_alive(Role::Backend, backend.name);
            let port = cluster
                .http_address(Role::Backend, backend.name)
                .map_or(-1, |address| address.port().into());
            (alive || !only_alive).then(|| json!({"ip": backend.name.ip(), "http_port": port, "is_alive": alive}))
        });
        json!({"backends": backends.collect::<Vec<_>>()})
    }

    fn list_nodes(self: &Arc<Self>, mut session: Session, kind: &str) -> Outcome<Value> {
        let mut rows = JsonRows::new(usize::MAX);
        self.execute(Request::parse(&format!("SHOW {kind}"))?, &mut session, &mut rows)?;
        let names: Vec<_> = rows.columns.iter().map(|column| &column.name).collect();
        Ok(json!({"column_names": names, "columnNames": names, "rows": rows.rows}))
    }

    fn allows_light_change(&self, database: &str, table: &str, body: &[u8]) -> Outcome<Value> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Question {
            is_drop_column: bool,
            column_name: String,
        }
        let question: Question =
            serde_json::from_slice(body).map_err(|error| doris_error!("Bad request body: {error}"))?;
        let schema = self.state().catalog.entry(database, table)?.table.schema();
        require!(
            schema.has_light_schema_change(),
            "table {table} disable light schema change"
        );
        if question.is_drop_column {
            let name = question.column_name;
            require!(
                schema.column(&name).is_none_or(|column| !column.key),
                "Column {name} is primary key in materializedIndex that can't do the light schema change"
            );
        }
        Ok(Value::Null)
    }

    fn table_schema(&self, database: &str, table: &str) -> Outcome<Value> {
        let schema = self.state().catalog.entry(database, table)?.table.schema();
        // As in Doris 2.1. Later releases add `is_nullable` and `is_key`.
        let describe = |column: &Column| {
            let mut described = json!({
                "name": column.name,
                "type": internal_name(column.ty),
                "comment": column.comment,
                "aggregation_type": if column.key { "" } else { column.aggregation.map_or("NONE", Aggregation::get_name) },
            });
            if let Type::Decimal { precision, scale } = column.ty {
                described["precision"] = precision.to_string().into();
                described["scale"] = scale.to_string().into();
            }
            described
        };
        let keys = schema.model.get_keys_type();
        Ok(json!({"status": 200, "keysType": keys, "properties": schema.visible().map(describe).collect::<Vec<_>>()}))
    }
}

fn build_unauthorized_response(cause: String) -> Response {
    build_error_response("Unauthorized", 401, &cause)
}

fn envelope(data: Outcome<impl Display>) -> Response {
    match data {
        Ok(data) => Response::Json(format!(r#"{{"msg":"success","code":0,"data":{data},"count":0}}"#)),
        Err(error) => build_error_response("Error", 1, &error.detailed()),
    }
}

fn internal_name(ty: Type) -> String {
    match ty {
        Type::Decimal { precision: ..=9, .. } => "DECIMAL32".into(),
        Type::Decimal { precision: ..=18, .. } => "DECIMAL64".into(),
        Type::Decimal { .. } => "DECIMAL128I".into(),
        Type::Date => "DATEV2".into(),
        Type::DateTime { .. } => "DATETIMEV2".into(),
        Type::String => "STRING".into(),
        _ => ty.name().to_uppercase(),
    }
}
