//! `/metrics`: on the server, and on a listener of its own for a process that has no server.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use jiff::Timestamp;
use restante_engine::{Stop, meters};
use restante_ledger::reading_within;

use crate::requests::Role;
use crate::web::app::{App, Lane};
use crate::web::problem::Problem;

/// Half of the time that Prometheus gives a scrape, so that it learns of a ledger that hangs.
const PATIENCE: Duration = Duration::from_secs(5);

fn exposition(text: String) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, meters::CONTENT_TYPE)], text)
}

pub(crate) async fn scrape(
    State(app): State<Arc<App>>,
    request: Parts,
) -> Result<impl IntoResponse, Problem> {
    let caller = app.settings.caller(&request)?;
    caller.require(Role::Viewer)?;
    if caller.query.is_some() {
        let reason = "metrics are about the whole ledger, and the token is confined to a query";
        return Err(Problem::new(StatusCode::FORBIDDEN, reason));
    }
    let reading = app.with_engine(Lane::Scrape, |engine| {
        let channels = Vec::from_iter(engine.settings.alerts.channels.keys().map(String::as_str));
        Ok(reading_within(Some(PATIENCE), || {
            meters::of_ledger(Some((&engine.ledger, &channels)), Timestamp::now())
        }))
    });
    let of_ledger = tokio::time::timeout(PATIENCE, reading).await.ok().and_then(Result::ok);
    let of_ledger = of_ledger.unwrap_or_else(|| meters::of_ledger(None, Timestamp::now()));
    Ok(exposition(of_ledger + &meters::of_process()))
}

/// Gives this process's metrics to whoever asks, and nothing else.
pub struct MetricsServer(TcpListener);

impl MetricsServer {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        TcpListener::bind(address).map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Answers until `stop` is set.
    pub fn run(self, stop: &Stop) -> io::Result<()> {
        let routes = || Router::new().route("/metrics", get(async || exposition(meters::of_process())));
        restante_http::answer(self.0, Arc::new(routes), None, || stop.is_set())
    }
}
