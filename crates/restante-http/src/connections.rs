//! Taking connections, of which idle or stalled ones must not use up the process's file descriptors.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use restante_core::lock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio_native_tls::TlsAcceptor;

use crate::tls::Tls;

/// Half of the descriptors that a process usually may have.
const MOST_CONNECTIONS: usize = 512;
/// For a request's head, and so also between two requests. Longer than a load balancer's usual minute.
const HEAD_PATIENCE: Duration = Duration::from_secs(75);
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
/// How long requests that are under way get to finish.
const DRAIN: Duration = Duration::from_secs(3);

/// The least of them is closed when there are too many.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It has yet to finish the head of a request.
    New(Instant),
    Answered(Instant),
    Asking(Instant),
}

pub type Routes = Arc<dyn Fn() -> Router + Send + Sync>;

/// Answers on threads of its own, until it `is_stopped`.
pub fn answer(
    listener: std::net::TcpListener,
    routes: Routes,
    tls: Option<Tls>,
    is_stopped: impl Fn() -> bool,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(async {
        accept(TcpListener::from_std(listener)?, routes, tls, is_stopped).await;
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

/// The same on the current runtime.
pub async fn accept(
    listener: TcpListener,
    routes: Routes,
    mut tls: Option<Tls>,
    is_stopped: impl Fn() -> bool,
) {
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::<Id, (AbortHandle, Arc<Mutex<Standing>>)>::new());
    let (stopping, stopped) = watch::channel(());
    while !is_stopped() {
        let accepted = tokio::time::timeout(Duration::from_millis(50), listener.accept()).await;
        while let Some(ended) = tasks.try_join_next_with_id() {
            open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        let Ok(accepted) = accepted else { continue };
        // An error is most likely a want of descriptors.
        if open.len() >= MOST_CONNECTIONS || accepted.is_err() {
            let least = open.iter().min_by_key(|(_, (_, standing))| *lock(standing)).map(|(id, _)| *id);
            least.and_then(|id| open.remove(&id)).into_iter().for_each(|(task, _)| task.abort());
        }
        let Ok((stream, peer)) = accepted else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let standing = Arc::new(Mutex::new(Standing::New(Instant::now())));
        let (acceptor, routes, own, stopped) =
            (tls.as_mut().map(Tls::acceptor), Arc::clone(&routes), Arc::clone(&standing), stopped.clone());
        let task = tasks.spawn(async move {
            if let Some(stream) = secure(stream, acceptor).await {
                converse(stream, peer, routes, own, stopped).await;
            }
        });
        open.insert(task.id(), (task, standing));
    }
    drop((listener, stopping));
    tokio::time::timeout(DRAIN, async { while tasks.join_next().await.is_some() {} }).await.ok();
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

async fn secure(stream: TcpStream, acceptor: Option<TlsAcceptor>) -> Option<Box<dyn Stream>> {
    stream.set_nodelay(true).ok();
    Some(match acceptor {
        Some(acceptor) => {
            Box::new(tokio::time::timeout(HANDSHAKE_PATIENCE, acceptor.accept(stream)).await.ok()?.ok()?)
        }
        None => Box::new(stream),
    })
}

async fn converse(
    stream: Box<dyn Stream>,
    peer: SocketAddr,
    routes: Routes,
    standing: Arc<Mutex<Standing>>,
    mut stopped: watch::Receiver<()>,
) {
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        *lock(&standing) = Standing::Asking(Instant::now());
        let (reply, standing) = (TowerToHyperService::new(routes()).call(request), &standing);
        async move {
            let reply = reply.await?;
            *lock(standing) = Standing::Answered(Instant::now());
            Ok::<_, Infallible>(reply)
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_PATIENCE)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = &mut connection => {}
        _ = stopped.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }
}
