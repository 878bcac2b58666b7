//! The HTTP routes and the console. Both only carry requests in, and replies back.

mod access;

mod app;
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
use std::time::Duration;

use app::App;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
pub use metrics::MetricsServer;
use problem::Problem;
use restante_engine::{Engine, Stop};
use settings::Settings;

/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(3);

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

fn answer(listener: TcpListener, service: Router, stop: &Stop) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let stopped = |stop: Stop, then: Duration| async move {
        while !stop.is_set() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        tokio::time::sleep(then).await;
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let serving = axum::serve(listener, service.into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(stopped(stop.clone(), Duration::ZERO));
        tokio::select! {
            served = serving.into_future() => served,
            () = stopped(stop.clone(), DRAIN) => Ok(()),
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    let probe = |engine: &Engine| Ok(engine.ledger.version().map(|_| engine.parts.failed())?);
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
