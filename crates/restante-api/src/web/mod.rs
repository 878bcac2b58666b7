//! The HTTP routes and the console. Both only carry requests in, and replies back.

mod access;
mod app;
mod guard;
mod input;
mod metrics;
mod oidc;
mod pages;
mod people;
mod problem;
mod routes;
mod session;
pub mod settings;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, OnceLock};

use app::App;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
pub use metrics::MetricsServer;
use problem::Problem;
use restante_core::lock;
use restante_engine::{Engine, Stop};
pub use session::random_secret;
use settings::Settings;

pub struct Server {
    listener: TcpListener,
    /// Each request takes the routes of its moment.
    current: Arc<Mutex<(Arc<App>, Router)>>,
}

impl Server {
    /// Takes the address. Until `engine` is set, only the health routes work.
    pub fn bind(settings: Settings, engine: Arc<OnceLock<Engine>>) -> io::Result<Self> {
        let listener = TcpListener::bind(settings.listen)?;
        Ok(Self { listener, current: Arc::new(with_routes(App::new(settings, engine)).into()) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// From now on, requests are answered by these. An error leaves all as it was.
    pub fn renew(&self, settings: Settings, engine: Arc<OnceLock<Engine>>) -> Result<(), &'static str> {
        let old = Arc::clone(&lock(&self.current).0);
        old.settings.refuse_change(&settings)?;
        let new = with_routes(old.renewed(settings, engine));
        *lock(&self.current) = new;
        Ok(())
    }

    /// Answers until `stop` is set.
    pub fn run(&self, stop: &Stop) -> io::Result<()> {
        let (current, tls) = (Arc::clone(&self.current), lock(&self.current).0.settings.tls.clone());
        restante_http::answer(
            self.listener.try_clone()?,
            Arc::new(move || lock(&current).1.clone()),
            tls,
            || stop.is_set(),
        )
    }
}

fn with_routes(app: App) -> (Arc<App>, Router) {
    let app = Arc::new(app);
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics::scrape))
        .merge(routes::routes())
        .merge(pages::routes())
        .with_state(Arc::clone(&app));
    // Around the router, since the guard takes the path's prefix off.
    let guard = axum::middleware::from_fn_with_state(Arc::clone(&app), guard::guard);
    (app, Router::new().fallback_service(routes).layer(guard))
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
