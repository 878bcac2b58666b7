//! The one HTTP client: its timeouts, proxy and redirects, and errors that repeat no URL. It is here, and not among
//! the adapters, because [`Remote`](crate::Remote) needs it too.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    /// Reading stops once it is longer than the caller wants.
    pub body: Vec<u8>,
    pub broke_off: bool,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Unanswered {
    /// Whether the server took the connection, and so may have acted.
    pub is_timeout: bool,
    pub reason: String,
}

pub fn url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// For the server at `url`. The timeout covers a request and its answer's body.
pub fn client(url: Option<&Url>, timeout: Option<Duration>) -> ClientBuilder {
    // A redirect would take secrets to a place that nobody configured, or turn a POST into a GET that succeeds.
    let builder = Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("restante/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(timeout.map_or(CONNECT_TIMEOUT, |timeout| CONNECT_TIMEOUT.min(timeout / 2)));
    let host = url.and_then(Url::host_str).unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    timeout.into_iter().fold(if is_local { builder.no_proxy() } else { builder }, ClientBuilder::timeout)
}

pub async fn send(request: RequestBuilder, longest_body: usize) -> Result<Answer, Unanswered> {
    let mut response = request.send().await?;
    let (status, retry_after) = (response.status(), retry_after(response.headers()));
    let mut answer = Answer { status, body: Vec::new(), broke_off: false, retry_after };
    while answer.body.len() <= longest_body
        && let Ok(Some(chunk)) = response.chunk().await.inspect_err(|_| answer.broke_off = true)
    {
        answer.body.extend(chunk);
    }
    Ok(answer)
}

impl From<reqwest::Error> for Unanswered {
    fn from(error: reqwest::Error) -> Self {
        let (is_timeout, error) = (error.is_timeout() && !error.is_connect(), error.without_url());
        let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        Self { is_timeout, reason: root.unwrap_or(&error).to_string() }
    }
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
        assert!(wait("Fri, 31 Dec 2100 23:59:59 GMT").unwrap() > Duration::from_hours(1));
        assert_eq!([wait("Sun, 06 Nov 1994 08:49:37 GMT"), wait("soon")], [None; 2]);
    }
}
