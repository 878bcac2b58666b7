//! What the channels over HTTP share.

use std::str::FromStr;

use base64::Engine as _;
use hmac::{Hmac, KeyInit, Mac};
use jiff::SignedDuration;
use reqwest::header::CONTENT_TYPE;
use reqwest::{StatusCode, Url};
use restante_core::http;
use serde_json::Value;
use sha2::Sha256;

use super::{Failure, TIMEOUT};
use crate::alerts::words::cut;

const LONGEST_REPLY: usize = 16 << 10;
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(1);

/// A URL that is a secret.
#[derive(Clone)]
pub(super) struct Endpoint(Url);

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        http::url(text).map(Self).ok_or_else(|| "its url is not a valid http:// or https:// URL".into())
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
        let send = async {
            let request = http::client(Some(&self.0), Some(TIMEOUT)).build()?.post(self.0.clone());
            let request = request.header(CONTENT_TYPE, "application/json").body(json);
            http::send(
                headers.iter().fold(request, |request, (name, value)| request.header(*name, value)),
                LONGEST_REPLY,
            )
            .await
        };
        let reply = restante_adapters::wait(async { send.await.map_err(|error| error.reason) });
        // The status decides, even if the body breaks off.
        let http::Answer { status, body, retry_after, .. } =
            reply.map_err(|reason| Failure::Unavailable(format!("no reply: {}", self.quote(&reason))))?;
        let rest = retry_after
            .map(|rest| SignedDuration::try_from(rest).map_or(LONGEST_REST, |rest| rest.min(LONGEST_REST)));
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

    /// For a service that refuses with the status 200. `fields` name its code, which can be a number or a string, and its
    /// words. `judge` gets a code other than 0.
    pub(super) fn post_for_code(
        &self,
        message: &Value,
        fields: [&str; 2],
        judge: impl FnOnce(i64, String) -> Failure,
    ) -> Result<(), Failure> {
        let reply = self.post(message.to_string(), &[])?;
        let (answer, [name, words]) = (serde_json::from_str::<Value>(&reply).unwrap_or_default(), fields);
        match answer[name].as_i64().or_else(|| answer[name].as_str()?.parse().ok()) {
            Some(0) => Ok(()),
            Some(code) => Err(judge(
                code,
                format!("{name} {code}: {}", self.quote(answer[words].as_str().unwrap_or_default())),
            )),
            None => Err(Failure::Unavailable(format!("the reply has no {name}: {}", self.quote(&reply)))),
        }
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
