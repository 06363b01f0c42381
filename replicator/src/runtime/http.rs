//! `/metrics` and `/health`.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::{StatusCode, header};
use tokio_util::task::AbortOnDropHandle;

use crate::model::{Error, Result};
use crate::status::{self, Status};

/// Serves until the handle is dropped.
pub async fn serve(address: SocketAddr, status: Arc<Status>) -> Result<AbortOnDropHandle<std::io::Result<()>>> {
    let refused = |error| {
        Error::stop(
            format_args!("cannot listen on {address}: {error}"),
            "choose another --metrics-addr",
        )
    };
    let listener = tokio::net::TcpListener::bind(address).await.map_err(refused)?;
    tracing::info!(
        "serving /metrics and /health on {}",
        listener.local_addr().map_err(refused)?
    );
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/health", get(health))
        .with_state(status);
    Ok(AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, routes).into_future(),
    )))
}

async fn metrics(State(status): State<Arc<Status>>) -> impl IntoResponse {
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        status.metrics(),
    )
}

async fn health(State(status): State<Arc<Status>>) -> impl IntoResponse {
    let health = status.health();
    let code = if health.state == status::State::Blocked {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    };
    (code, Json(health))
}
