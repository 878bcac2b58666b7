//! What the channels over HTTP share.

use std::error::Error;
use std::io::Read;
use std::net::IpAddr;
use std::str::FromStr;

use base64::Engine as _;
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use sha2::Sha256;

use super::{Failure, TIMEOUT};
use crate::alerts::text::cut;

const LONGEST_REPLY: u64 = 16 << 10;
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(1);

/// A URL that is a secret.
#[derive(Clone)]
pub(super) struct Endpoint(Url);

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| "its url is not a valid http:// or https:// URL".into())
    }
}

/// HMAC-SHA256, in Base64.
pub(super) fn sign(key: &[u8], message: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    base64::engine::general_purpose::STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

impl Endpoint {
    pub(super) fn add_to_query(&mut self, name: &str, value: &str) {
        self.0.query_pairs_mut().append_pair(name, value);
    }

    /// Posts JSON, and returns the body of a 2xx reply.
    pub(super) fn post(&self, json: String, headers: &[(&str, String)]) -> Result<String, Failure> {
        // A redirect would take the message, and perhaps the token, to a place that nobody configured.
        let client = Client::builder().timeout(TIMEOUT).redirect(Policy::none());
        let client = if self.is_local() { client.no_proxy() } else { client };
        let client = client.user_agent(concat!("restante/", env!("CARGO_PKG_VERSION"))).build();
        let send = |client: Client| {
            let request = client.post(self.0.clone()).header(CONTENT_TYPE, "application/json").body(json);
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value)).send()
        };
        let reply = client.and_then(send).map_err(|error| self.unreachable(error))?;

        let status = reply.status();
        let rest = reply.headers().get(RETRY_AFTER).and_then(|value| rest(value.to_str().ok()?));
        let mut body = Vec::new();
        // The status decides, even if the body breaks off.
        reply.take(LONGEST_REPLY).read_to_end(&mut body).ok();
        let body = String::from_utf8_lossy(&body).into_owned();
        if status.is_success() {
            return Ok(body);
        }
        let reason = format!("HTTP {status}: {}", self.quote(&body)).trim_end_matches([':', ' ']).to_owned();
        let may_pass = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        Err(match rest {
            _ if !may_pass && !status.is_server_error() => Failure::Refused(reason),
            Some(rest) => Failure::Limited(reason, rest),
            None => Failure::Unavailable(reason),
        })
    }

    fn is_local(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        Failure::Unavailable(format!("no reply: {}", self.quote(&root.unwrap_or(&error).to_string())))
    }

    /// The start of a service's words. An error page often repeats the URL, so its parts are taken out.
    pub(super) fn quote(&self, words: &str) -> String {
        let url = &self.0;
        let values = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.rsplit('=').next());
        let parts = [url.path()].into_iter().chain(url.path().split('/')).chain(values).chain(url.password());
        let decoded = url.query_pairs().map(|(_, value)| value);
        let secrets = parts.map(Into::into).chain(decoded).filter(|part| part.len() >= 6);
        let words = secrets.fold(words.to_owned(), |words, secret| words.replace(&*secret, "[hidden]"));
        cut(&Vec::from_iter(words.split_whitespace()).join(" "), 200)
    }
}

/// `Retry-After`, as seconds or as a date.
fn rest(value: &str) -> Option<SignedDuration> {
    let dated = || Some(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(Timestamp::now()));
    Some(value.parse().ok().map(SignedDuration::from_secs).or_else(dated)?.min(LONGEST_REST))
}
