//! HTTP requests from log shippers, as a source. The sender keeps a request until it is answered, so a crash loses nothing.

mod access;
mod body;
mod intake;
mod otlp;
mod refusal;
mod request;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use access::Access;
use anyhow::{Context, Result};
use axum::Router;
use intake::Intake;
pub(crate) use otlp::records as otlp_records;
use request::Requests;
use restante_core::BoxError;
use restante_core::source::{Feed, Source};
use restante_http::tls::Tls;
use tokio::net::TcpListener;

use super::{Framing, drain, pause};
use crate::Settings;

const TICK: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct Listener {
    address: SocketAddr,
    access: Access,
    tls: Option<Tls>,
}

pub(crate) struct Bound {
    listener: Listener,
    socket: TcpListener,
    framing: Arc<Framing>,
}

impl Listener {
    /// Nothing for a pipeline with another source.
    pub(crate) fn new(settings: &Settings) -> Result<Option<Self>, String> {
        let Some(address) = settings.listens() else { return Ok(None) };
        let access = Access::new(address, settings.listen_token.as_deref())?;
        Ok(Some(Self { address, access, tls: settings.tls.clone().map(Tls::open).transpose()? }))
    }

    pub(crate) async fn bind(self, framing: Arc<Framing>) -> Result<Bound> {
        let socket = TcpListener::bind(self.address)
            .await
            .with_context(|| format!("cannot listen on {}", self.address))?;
        Ok(Bound { listener: self, socket, framing })
    }
}

impl Source for Bound {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let Self { listener: Listener { address, access, tls }, socket, framing } = self;
        let scheme = if tls.is_some() { "https" } else { "http" };
        tracing::info!("records are taken at {scheme}://{}/", socket.local_addr()?);
        let intake = Arc::new(Intake::open(&feed, format!("listen:{address}")));
        let requests = Arc::new(Requests::new(access, framing, Arc::clone(&intake)));
        let routes = Router::new().fallback(request::answer).with_state(requests);
        let is_over = AtomicBool::new(false);
        let answering = async {
            while !feed.is_stopping() {
                pause(&feed, &intake.lane, TICK).await;
                intake.answer_finished();
            }
            drain(&feed, &intake.lane, false).await;
            intake.close();
            is_over.store(true, Ordering::Relaxed);
        };
        let accepting = restante_http::accept(socket, Arc::new(move || routes.clone()), tls, || {
            is_over.load(Ordering::Relaxed)
        });
        tokio::join!(answering, accepting);
        Ok(())
    }
}
