//! One URL that records are posted to.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, StatusCode, Url};
use restante_core::Kind;
use restante_core::http::{self, Unanswered};
use serde_json::Value;

use crate::{Fault, Statuses, Verdict};

/// A server cannot put a pipeline to sleep for longer.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(15);
const LONGEST_MESSAGE: usize = 500;

pub struct Endpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    pub(crate) statuses: Statuses,
    /// Until when the server has asked to be left alone, which holds for all requests.
    closed: Mutex<Option<(Instant, Fault)>>,
}

/// An answer whose status means delivered.
pub struct Answer {
    pub body: Vec<u8>,
}

impl Endpoint {
    /// Errors never repeat the URL or a header's value, which may be secrets.
    pub fn new(
        url: &str,
        headers: &BTreeMap<String, String>,
        statuses: Statuses,
        timeout: Duration,
    ) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("the URL cannot be read: {error}"))?;
        let header = |(name, value): (&String, &String)| {
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            pair.ok_or_else(|| format!("the header `{name}` has characters that HTTP does not allow"))
        };
        let headers = headers.iter().map(header).collect::<Result<_, _>>()?;
        let client = http::client(Some(&url), Some(timeout)).build().map_err(|error| error.to_string())?;
        Ok(Self { client, url, headers, statuses, closed: Mutex::default() })
    }

    /// Reads at most about `longest_answer` bytes. A header whose value HTTP cannot carry is left out, and the
    /// configured headers go over these.
    pub async fn post(
        &self,
        headers: &[(&'static str, &[u8])],
        body: Vec<u8>,
        longest_answer: usize,
    ) -> Result<Answer, Fault> {
        self.send(Method::POST, self.url.clone(), headers, body, longest_answer).await
    }

    /// The same for a path and query under the URL.
    pub(crate) async fn call(
        &self,
        method: Method,
        target: &str,
        json: Vec<u8>,
        longest_answer: usize,
    ) -> Result<Answer, Fault> {
        let (mut url, (path, query)) = (self.url.clone(), target.split_once('?').unwrap_or((target, "")));
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        self.send(method, url, &[("content-type", b"application/json")], json, longest_answer).await
    }

    async fn send(
        &self,
        method: Method,
        url: Url,
        headers: &[(&'static str, &[u8])],
        body: Vec<u8>,
        longest_answer: usize,
    ) -> Result<Answer, Fault> {
        if let Some((until, fault)) = &*self.closed.lock().unwrap_or_else(PoisonError::into_inner)
            && let Some(retry_after) = until.checked_duration_since(Instant::now())
        {
            return Err(Fault { retry_after, ..fault.clone() });
        }
        let valid = headers.iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), HeaderValue::from_bytes(value).ok()?))
        });
        let request = self.client.request(method, url).headers(valid.collect()).headers(self.headers.clone());
        // The status stands, whatever becomes of the body.
        let answer =
            http::send(request.body(body), longest_answer).await.map_err(|error| self.unanswered(&error))?;
        let http::Answer { status, body, retry_after, .. } = answer;
        let Verdict::Failed(kind) = self.statuses.of_http(status.as_u16()) else {
            return Ok(Answer { body });
        };
        let mut fault = rejected(kind, status, &body);
        fault.retry_after = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        if kind == Kind::Unavailable && !fault.retry_after.is_zero() {
            let closed = (Instant::now() + fault.retry_after, fault.clone());
            *self.closed.lock().unwrap_or_else(PoisonError::into_inner) = Some(closed);
        }
        Err(fault)
    }

    /// Whether the server answers at all. It is sent no record.
    pub async fn reach(&self) -> Result<(), Fault> {
        http::send(self.client.head(self.url.clone()), 0)
            .await
            .map(drop)
            .map_err(|error| self.unanswered(&error))
    }

    /// Behind a proxy, a server that is away shows as a connection that closes, so that is an outage too.
    fn unanswered(&self, error: &Unanswered) -> Fault {
        let server = self.url.origin().ascii_serialization();
        if error.is_timeout {
            return Fault::new(Kind::Transient, "Timeout", format_args!("{server} gave no answer in time"));
        }

        Fault::new(Kind::Unavailable, "Unreachable", format_args!("cannot reach {server}: {error}"))
    }
}

fn rejected(kind: Kind, status: StatusCode, body: &[u8]) -> Fault {
    let text = String::from_utf8_lossy(body);
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    let places = ["/detail", "/message", "/error", "/error/message", "/error/reason", "/title"];
    let said = places.iter().find_map(|place| json.pointer(place)?.as_str());
    let said = said.or_else(|| text.trim().lines().next().filter(|line| !line.starts_with('<')));
    let message = match said {
        Some(said) => format!("{status}: {}", &said[..said.floor_char_boundary(LONGEST_MESSAGE)]),
        None => status.to_string(),
    };
    let mut fault = Fault::new(kind, format!("Http{}", status.as_u16()), message);
    fault.failure.trace = (!text.trim().is_empty()).then(|| text.into_owned());
    fault
}
