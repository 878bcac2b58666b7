//! OAUTHBEARER tokens. All clients with the same credentials share one token, which a thread renews while any of them lives.

mod client_credentials;
pub mod msk;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use client_credentials::ClientCredentials;
use jiff::Timestamp;
use rdkafka::ClientContext;
use rdkafka::client::Client;
use restante_core::lock;

use crate::raw::token::Handle;
use crate::{Error, ErrorKind, Result, Settings};

const RETRY: Duration = Duration::from_secs(2);
/// The clock is looked at again this often, since a machine can sleep.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

struct Token {
    value: String,
    expires: Timestamp,
}

enum Method {
    ClientCredentials(Box<ClientCredentials>),
    Msk(msk::Signer),
}

pub(crate) struct Source {
    extensions: Vec<String>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    clients: Vec<Handle>,
    token: Option<Token>,
    failure: Option<String>,
    /// When to ask again.
    due: Timestamp,
}

pub(crate) struct Subscription(Arc<Source>, Handle);

impl Source {
    pub(crate) fn of(settings: &Settings) -> Result<Arc<Self>> {
        static SOURCES: Mutex<BTreeMap<Vec<String>, Arc<Source>>> = Mutex::new(BTreeMap::new());
        let own = settings
            .properties
            .iter()
            .filter(|(name, _)| name.starts_with("sasl.") || name.starts_with("https."));
        let key =
            Vec::from_iter(own.flat_map(|(name, value)| [name, value]).chain([&settings.brokers]).cloned());
        let mut sources = lock(&SOURCES);
        if let Some(source) = sources.get(&key) {
            return Ok(Arc::clone(source));
        }
        let method = match settings.property("sasl.oauthbearer.method") {
            Some("oidc") => ClientCredentials::new(settings).map(Box::new).map(Method::ClientCredentials),
            Some("aws_msk_iam") => msk::Signer::new(settings).map(Method::Msk),
            _ => Err("sasl.oauthbearer.method is oidc or aws_msk_iam".into()),
        };
        let method = method.map_err(|reason| Error::new(ErrorKind::Settings, reason))?;
        let pairs = settings.property("sasl.oauthbearer.extensions").unwrap_or_default().split(',');
        let extensions = pairs
            .filter_map(|pair| pair.split_once('='))
            .flat_map(|(name, value)| [name, value])
            .map(|text| text.trim().into());
        let source = Arc::new(Self {
            extensions: extensions.collect(),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let cannot = |error| Error::new(ErrorKind::Other, format!("cannot start a thread: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?;
        let renewed = Arc::clone(&source);
        let renew = move || loop {
            renewed.wait_until_due();
            renewed.give(runtime.block_on(async {
                match &method {
                    Method::ClientCredentials(credentials) => credentials.token().await,
                    Method::Msk(signer) => signer.token().await,
                }
            }));
        };
        thread::Builder::new().name("restante-tokens".into()).spawn::<_, ()>(renew).map_err(cannot)?;
        Ok(Arc::clone(sources.entry(key).or_insert(source)))
    }

    pub(crate) fn subscribe(self: Arc<Self>, client: &Client<impl ClientContext>) -> Subscription {
        let (client, mut state) = (Handle::of(client), lock(&self.state));
        state.clients.push(client);
        self.tell(&state, client);
        drop(state);
        self.changed.notify_one();
        Subscription(self, client)
    }

    fn wait_until_due(&self) {
        let mut state = lock(&self.state);
        loop {
            let wait = match Duration::try_from(state.due.duration_since(Timestamp::now())) {
                _ if state.clients.is_empty() => LONGEST_WAIT,
                Ok(left) => left.min(LONGEST_WAIT),
                Err(_) => return,
            };
            state = self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn give(&self, token: Result<Token, String>) {
        let (now, mut state) = (Timestamp::now(), lock(&self.state));
        match token {
            Ok(token) => {
                state.due = (now + token.expires.duration_since(now) * 4 / 5).max(now + RETRY / 2);
                (state.token, state.failure) = (Some(token), None);
            }
            Err(reason) => {
                if state.token.is_some() && state.failure.is_none() {
                    tracing::warn!("Kafka's token is not renewed: {reason}");
                }
                (state.due, state.failure) = (now + RETRY, Some(reason));
            }
        }
        state.clients.iter().for_each(|client| self.tell(&state, *client));
    }

    fn tell(&self, state: &State, client: Handle) {
        match (state.token.as_ref().filter(|token| token.expires > Timestamp::now()), &state.failure) {
            (Some(token), _) => {
                client.set_token(&token.value, token.expires.as_millisecond(), &self.extensions)
            }
            (None, Some(reason)) => client.fail(reason),
            (None, None) => {}
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.0.state).clients.retain(|client| *client != self.1);
    }
}
