//! The way from a request to the engine, whose work is synchronous.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use axum::http::StatusCode;
use restante_core::lock;
use restante_engine::Engine;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::requests::{Api, Caller, Searches};
use crate::web::problem::Problem;
use crate::web::settings::Settings;

/// How long a request waits for its turn.
const QUEUE: Duration = Duration::from_secs(10);

/// Each kind of work has its own few threads, so that a flood of one cannot shut out the others.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Quick,
    Long,
    /// Imports and exports.
    Transfer,
    Intake,
    Probe,
    Scrape,
    Session,
    /// Work that may ask the sign-in provider.
    Provider,
}

/// Posts that wait for a bulk change go in together when it pauses, so their lane is wide.
const WIDTHS: [usize; 8] = [8, 3, 3, 12, 1, 2, 2, 4];
/// Of the bodies of all requests together.
const BODY_BYTES: usize = 256 << 20;
/// With those whose client keeps them waiting. Each holds a page of letters.
const TRANSFERS: usize = 32;

pub(crate) struct App {
    pub(crate) settings: Settings,
    engine: Arc<OnceLock<Engine>>,
    lanes: [Arc<Semaphore>; WIDTHS.len()],
    pub(crate) body_bytes: Arc<Semaphore>,
    transfers: Arc<Semaphore>,
    searches: Searches,
    /// The ledger's, once it has been asked for.
    pub(crate) session_key: OnceLock<blake3::Hash>,
}

/// The right to work now.
pub(crate) struct Turn {
    app: Arc<App>,
    permit: Permit,
    _transfer: Option<OwnedSemaphorePermit>,
}

/// A turn's place in its lane.
#[derive(Clone)]
pub(crate) struct Permit(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Permit {
    /// Blocks until the client has done something. Meanwhile another request may have the place.
    pub(crate) fn wait_for_client<T>(&self, client: impl Future<Output = T>) -> T {
        Handle::current().block_on(async {
            let mut client = std::pin::pin!(client);
            if let Ok(done) = tokio::time::timeout(Duration::from_millis(20), &mut client).await {
                return done;
            }
            let lane = lock(&self.0).take().map(|permit| Arc::clone(permit.semaphore()));
            let done = client.await;
            if let Some(lane) = lane {
                let permit = lane.acquire_owned().await.ok();
                *lock(&self.0) = permit;
            }
            done
        })
    }
}

impl App {
    pub(crate) fn new(settings: Settings, engine: Arc<OnceLock<Engine>>) -> Self {
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        Self {
            settings,
            engine,
            lanes: WIDTHS.map(semaphore),
            body_bytes: semaphore(BODY_BYTES),
            transfers: semaphore(TRANSFERS),
            searches: Searches::default(),
            session_key: OnceLock::new(),
        }
    }

    /// Requests that are under way keep their places.
    pub(crate) fn renewed(&self, settings: Settings, engine: Arc<OnceLock<Engine>>) -> Self {
        let (lanes, body_bytes, transfers) =
            (self.lanes.clone(), Arc::clone(&self.body_bytes), Arc::clone(&self.transfers));
        Self {
            settings,
            engine,
            lanes,
            body_bytes,
            transfers,
            searches: Searches::default(),
            session_key: OnceLock::new(),
        }
    }

    pub(crate) async fn turn(self: &Arc<Self>, lane: Lane) -> Result<Turn, Problem> {
        let transfer = matches!(lane, Lane::Transfer)
            .then(|| Arc::clone(&self.transfers).try_acquire_owned())
            .transpose();
        let transfer = transfer.map_err(|_| {
            Problem::unavailable(format!("{TRANSFERS} imports and exports are open; try again"))
        })?;
        match tokio::time::timeout(QUEUE, Arc::clone(&self.lanes[lane as usize]).acquire_owned()).await {
            Ok(Ok(permit)) => Ok(Turn {
                app: Arc::clone(self),
                permit: Permit(Arc::new(Some(permit).into())),
                _transfer: transfer,
            }),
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
    pub(crate) fn permit(&self) -> Permit {
        self.permit.clone()
    }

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
        let (patience, searches) = (Some(self.app.settings.query_timeout), self.app.searches.clone());
        self.with_engine(move |engine| work(&Api::new(engine, caller, patience).remembering(searches))).await
    }
}
