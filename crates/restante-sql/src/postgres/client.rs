//! A blocking connection that notices when its server has gone silent. TCP cannot tell behind a proxy, and a statement may
//! rightly take minutes, so a second connection asks whether the server is still at it.

use std::pin::pin;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::{Error, Result, Server};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// So many times in a row the server may be neither heard nor seen at work.
const MISSES: usize = 3;
/// A slow link gets one more for so many bytes that are sent.
const BYTES_A_MISS: usize = 1 << 20;

pub(crate) struct Client {
    link: Option<(Runtime, tokio_postgres::Client, JoinHandle<()>)>,
    server: Server,
    /// A comment before each statement, by which it is found among the server's, also behind a pooler.
    marker: String,
}

fn patience(server: &Server) -> Duration {
    server.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT)
}

fn silent() -> Error {
    Error::Unavailable("the server does not answer".into())
}

async fn connect(server: &Server) -> Result<(tokio_postgres::Client, JoinHandle<()>)> {
    let mut config = server.config.clone();
    config
        .connect_timeout(patience(server))
        .application_name("restante")
        .keepalives_idle(Duration::from_secs(15))
        .tcp_user_timeout(Duration::from_secs(60));
    // The driver's own limit ends with the TCP handshake.
    let limit = patience(server).saturating_mul(1 + config.get_hosts().len() as u32);
    let (client, connection) =
        timeout(limit, config.connect(server.connector()?)).await.map_err(|_| silent())??;
    Ok((client, tokio::spawn(async { drop(connection.await) })))
}

impl Client {
    pub(crate) fn connect(server: &Server) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Unavailable(error.to_string()))?;
        let (client, connection) = runtime.block_on(connect(server))?;
        let link = Some((runtime, client, connection));
        Ok(Self { link, server: server.clone(), marker: format!("/*{:x}*/", fastrand::u64(..)) })
    }

    pub(super) fn driver(&self) -> Result<&tokio_postgres::Client> {
        self.link.as_ref().map(|(_, client, _)| client).ok_or_else(silent)
    }

    pub(super) fn marked(&self, statement: &str) -> String {
        format!("{}{statement}", self.marker)
    }

    /// Waits for the answer to a marked statement that has about `bytes` of parameters.
    pub(super) fn wait<T>(
        &self,
        bytes: usize,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let (runtime, ..) = self.link.as_ref().ok_or_else(silent)?;
        runtime.block_on(async {
            let given_up = async {
                let mut misses = 0;
                while misses < MISSES + bytes / BYTES_A_MISS {
                    tokio::time::sleep(patience(&self.server)).await;
                    let is_at_work =
                        timeout(patience(&self.server), self.is_at_work()).await.unwrap_or(false);
                    misses = if is_at_work { 0 } else { misses + 1 };
                }
            };
            tokio::select! {
                biased;
                answer = pin!(answer) => Ok(answer?),
                () = given_up => Err(silent()),
            }
        })
    }

    /// A server that answers but cannot say, as one with no connection to spare, is taken to be.
    async fn is_at_work(&self) -> bool {
        let Ok(connector) = self.server.connector() else { return false };
        let (client, connection) = match self.server.config.connect(connector).await {
            Ok(both) => both,
            Err(error) => return error.as_db_error().is_some(),
        };
        let question = "SELECT current_setting('track_activities') = 'off' OR EXISTS (SELECT 1 FROM pg_stat_activity
                        WHERE starts_with(query, $1) AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client')";
        let ask = async move {
            let rows =
                client.query_typed(question, &[(&self.marker, tokio_postgres::types::Type::TEXT)]).await;
            rows.map_or_else(
                |error| error.as_db_error().is_some(),
                |rows| rows.iter().all(|row| row.try_get(0).unwrap_or(true)),
            )
        };
        tokio::join!(ask, connection).0
    }
}

/// Says goodbye, or the server logs a broken connection.
impl Drop for Client {
    fn drop(&mut self) {
        let Some((runtime, client, connection)) = self.link.take() else { return };
        drop(client);
        // An async task can be the last owner, as a request is after a reload, and its thread may run no second runtime.
        let goodbye = std::thread::spawn(move || {
            runtime.block_on(async { timeout(Duration::from_millis(100), connection).await.ok() });
        });
        goodbye.join().ok();
    }
}
