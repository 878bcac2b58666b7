//! The way from a request to the engine, whose work is synchronous.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::http::StatusCode;
use restante_engine::Engine;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::requests::{Api, Caller};
use crate::web::problem::Problem;
use crate::web::settings::Settings;

/// How long a request waits for its turn.
const QUEUE: Duration = Duration::from_secs(10);

/// Each kind of work has its own few threads, so that a flood of one cannot shut out the others.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Quick,
    Long,
    Intake,
    Probe,
    Scrape,
    Session,
}

const WIDTHS: [usize; 6] = [8, 3, 3, 1, 2, 2];

pub(crate) struct App {
    pub(crate) settings: Settings,
    engine: Arc<OnceLock<Engine>>,
    lanes: [Arc<Semaphore>; WIDTHS.len()],
}

/// The right to work now.
pub(crate) struct Turn {
    app: Arc<App>,
    _permit: OwnedSemaphorePermit,
}

impl App {
    pub(crate) fn new(settings: Settings, engine: Arc<OnceLock<Engine>>) -> Self {
        Self { settings, engine, lanes: WIDTHS.map(|width| Arc::new(Semaphore::new(width))) }
    }

    pub(crate) async fn turn(self: &Arc<Self>, lane: Lane) -> Result<Turn, Problem> {
        match tokio::time::timeout(QUEUE, Arc::clone(&self.lanes[lane as usize]).acquire_owned()).await {
            Ok(Ok(permit)) => Ok(Turn { app: Arc::clone(self), _permit: permit }),
            _ => Err(Problem::unavailable("the server is busy with other such requests; try again")),
        }
    }

    pub(crate) async fn with_engine<T: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        work: impl FnOnce(&Engine) -> restante_engine::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.turn(lane).await?.with_engine(work).await
    }
}

impl Turn {
    /// The work goes on to its end, and keeps the turn, even if the client leaves.
    async fn with_engine<T: Send + 'static>(
        self,
        work: impl FnOnce(&Engine) -> restante_engine::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let worked = tokio::task::spawn_blocking(move || {
            let turn = self;
            let engine =
                turn.app.engine.get().ok_or_else(|| Problem::unavailable("the ledger is not open yet"))?;
            Ok(work(engine)?)
        });
        worked
            .await
            .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; see the log"))?
    }

    pub(crate) async fn with_api<T: Send + 'static>(
        self,
        caller: Caller,
        work: impl FnOnce(&Api<'_>) -> restante_engine::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let patience = Some(self.app.settings.query_timeout);
        self.with_engine(move |engine| work(&Api::new(engine, caller, patience))).await
    }
}
