//! The HTTP routes and the console. Both only carry requests in, and replies back.

mod access;
mod app;
mod connections;
mod guard;
mod input;
mod metrics;
mod pages;
mod problem;
mod routes;
mod session;
pub mod settings;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, OnceLock};

use app::App;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use connections::answer;
pub use metrics::MetricsServer;
use problem::Problem;
use restante_engine::{Engine, Stop};
use settings::Settings;

pub struct Server {
    listener: TcpListener,
    app: Arc<App>,
}

impl Server {
    /// Takes the address. Until `engine` is set, only the health routes work.
    pub fn bind(settings: Settings, engine: Arc<OnceLock<Engine>>) -> io::Result<Self> {
        let listener = TcpListener::bind(settings.listen)?;
        Ok(Self { listener, app: Arc::new(App::new(settings, engine)) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Answers until `stop` is set.
    pub fn run(self, stop: &Stop) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics::scrape))
            .merge(routes::routes())
            .merge(pages::routes())
            .with_state(Arc::clone(&self.app));
        // Around the router, since the guard takes the path's prefix off.
        let guard = axum::middleware::from_fn_with_state(Arc::clone(&self.app), guard::guard);
        answer(self.listener, Router::new().fallback_service(routes).layer(guard), stop)
    }
}

async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    let probe = |engine: &Engine| Ok(engine.ledger.ping().map(|()| engine.parts.failed())?);
    // Whoever asks has shown no token, so the reasons stay in the log.
    let failed = app
        .with_engine(app::Lane::Probe, probe)
        .await
        .map_err(|_| Problem::unavailable("the ledger does not answer"))?;
    match failed.iter().any(|part| part.is_down(jiff::Timestamp::now())) {
        true => {
            Err(Problem::unavailable("a part has failed, and is being started again; see the Sources page"))
        }
        false => Ok("ok\n"),
    }
}
