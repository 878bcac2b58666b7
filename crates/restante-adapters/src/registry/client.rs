//! GET requests, and what their answers mean.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Identity, StatusCode, Url};
use restante_core::http::{self, Unanswered};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::wait;

const TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const LONGEST_ANSWER: usize = 8 << 20;

pub(super) enum Failure {
    /// No request will work for now.
    Away(String),
    /// This one may work later.
    Refused(String),
    /// It never will.
    Lacking(String),
}

impl Failure {
    pub(super) fn into_reason(self) -> String {
        let (Self::Away(reason) | Self::Refused(reason) | Self::Lacking(reason)) = self;
        reason
    }
}

pub(super) struct Client {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) authorities: Vec<Certificate>,
    pub(super) identity: Option<Identity>,
    /// Such as `.shop`.
    pub(super) context: Option<String>,
    /// Made for the first request, since most commands make none.
    pub(super) http: OnceLock<Result<reqwest::Client, Unanswered>>,
}

impl Client {
    pub(super) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Apicurio's own API, if this is its Confluent one.
    pub(super) fn apicurio(&self) -> Option<Url> {
        self.url.join(&format!("{}/apis/registry/v2", self.url.path().split_once("/apis/ccompat/")?.0)).ok()
    }

    /// `what` names the thing that is asked for, in errors.
    pub(super) fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Option<&str>,
        what: &str,
    ) -> Result<T, Failure> {
        self.get_at(self.url.clone(), path, query, what, |body| serde_json::from_slice(body).ok())
    }

    pub(super) fn get_at<T>(
        &self,
        mut url: Url,
        path: &[&str],
        query: Option<&str>,
        what: &str,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<T, Failure> {
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url.set_query(query);
        // The caller may be a thread of another runtime, such as a pipeline's, which must not block on this one.
        let answer = std::thread::scope(|scope| scope.spawn(|| self.send(url)).join());
        let (status, body) =
            answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|reason| {
                Failure::Away(format!("cannot reach the schema registry at {}: {reason}", self.origin()))
            })?;
        let answered = |how: &str| format!("the schema registry at {} answers {status}{how}", self.origin());
        // A proxy in front of a registry that is away can answer 404 too, but not in the registry's words.
        let is_own = || {
            serde_json::from_slice::<Value>(&body).is_ok_and(|json| {
                json["error_code"].is_number() || json["status"].is_number() && json["name"].is_string()
            })
        };
        Err(match status.as_u16() {
            200 if body.len() > LONGEST_ANSWER => Failure::Lacking(too_large(what)),
            200 => match read(&body) {
                Some(answer) => return Ok(answer),
                None => Failure::Refused(answered(&format!(" for {what}, but not as a registry does"))),
            },
            404 | 422 if is_own() => Failure::Lacking(format!("the schema registry has no {what}")),
            401 | 407 => Failure::Away(answered("; check its user and password, or its token")),
            400 | 403 | 500 => Failure::Refused(answered(&format!(" for {what}"))),
            300..400 | 404 => Failure::Away(answered("; check its URL")),
            _ => Failure::Away(answered("")),
        })
    }

    fn send(&self, url: Url) -> Result<(StatusCode, Vec<u8>), String> {
        let client = self.http.get_or_init(|| self.build()).as_ref().map_err(ToString::to_string)?;
        let answer =
            wait(async { http::send(client.get(url), LONGEST_ANSWER).await.map_err(|error| error.reason) })?;
        if answer.broke_off { Err("its answer broke off".into()) } else { Ok((answer.status, answer.body)) }
    }

    fn build(&self) -> Result<reqwest::Client, Unanswered> {
        let builder = http::client(Some(&self.url), Some(TIMEOUT)).default_headers(self.headers.clone());
        let builder =
            self.authorities.iter().cloned().fold(builder, |builder, one| builder.add_root_certificate(one));
        Ok(self.identity.iter().cloned().fold(builder, |builder, own| builder.identity(own)).build()?)
    }
}

pub(super) fn too_large(what: &str) -> String {
    format!("{what} is larger than {} MiB", LONGEST_ANSWER >> 20)
}
