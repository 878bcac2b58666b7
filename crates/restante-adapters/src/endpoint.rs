//! One URL that records are posted to.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode, Url, redirect};
use restante_core::Kind;
use serde_json::Value;

use crate::{Fault, Statuses, Verdict};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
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
        // A redirect would turn the POST into a GET, whose success means nothing.
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(concat!("restante/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2))
            .timeout(timeout);
        let client = client.build().map_err(|error| error.to_string())?;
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
        let mut response = request.body(body).send().await.map_err(|error| self.unanswered(&error))?;
        let mut body = Vec::new();
        // The status stands, whatever becomes of the rest.
        while body.len() < longest_answer
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let Verdict::Failed(kind) = self.statuses.of_http(response.status().as_u16()) else {
            return Ok(Answer { body });
        };
        let mut fault = rejected(kind, response.status(), &body);
        fault.retry_after = retry_after(response.headers()).unwrap_or_default().min(LONGEST_RETRY_AFTER);
        if kind == Kind::Unavailable && !fault.retry_after.is_zero() {
            let closed = (Instant::now() + fault.retry_after, fault.clone());
            *self.closed.lock().unwrap_or_else(PoisonError::into_inner) = Some(closed);
        }
        Err(fault)
    }

    /// Whether the server answers at all. It is sent no record.
    pub async fn reach(&self) -> Result<(), Fault> {
        self.client.head(self.url.clone()).send().await.map(drop).map_err(|error| self.unanswered(&error))
    }

    /// Behind a proxy, a server that is away shows as a connection that closes, so that is an outage too.
    fn unanswered(&self, error: &reqwest::Error) -> Fault {
        let server = self.url.origin().ascii_serialization();
        if error.is_timeout() && !error.is_connect() {
            return Fault::new(Kind::Transient, "Timeout", format_args!("{server} gave no answer in time"));
        }
        let root = std::iter::successors(error.source(), |&error| error.source()).last();
        let reason = root.map_or_else(|| "the request failed".into(), ToString::to_string);
        Fault::new(Kind::Unavailable, "Unreachable", format_args!("cannot reach {server}: {reason}"))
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

/// Seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |text: &str| retry_after(&HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]));
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert!(wait("Fri, 31 Dec 2100 23:59:59 GMT").unwrap() > LONGEST_RETRY_AFTER);
        assert_eq!([wait("Sun, 06 Nov 1994 08:49:37 GMT"), wait("soon")], [None; 2]);
    }
}
