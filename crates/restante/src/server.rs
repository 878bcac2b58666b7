//! Requests by way of another Restante's API.

use std::io::Write;

use anyhow::{Context as _, Result, anyhow, bail};
use reqwest::StatusCode;
use reqwest::blocking::{Body, Client, ClientBuilder, Response};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use restante_api::requests::{Export, Import, Imported, Request, Route};
use restante_core::http::{self, Unanswered};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::Usage;

pub(crate) struct Server {
    pub(crate) url: Url,
    client: Client,
}

impl Server {
    pub(crate) fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let url = http::url(url).filter(|url| url.password().is_none());
        let url =
            url.ok_or_else(|| Usage("--server takes a URL such as https://restante.example.com".into()))?;
        let mut headers = HeaderMap::new();
        if let Some(token) = token.map(String::from).or_else(|| crate::logins::session(&url)) {
            let bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()));
            headers.insert(
                AUTHORIZATION,
                bearer.map_err(|_| Usage("the token is not one line of ASCII".into()))?,
            );
        }
        // The server limits how long a request takes, and an export can take any time.
        let client = ClientBuilder::from(http::client(Some(&url), None)).timeout(None);
        Ok(Self { url, client: client.default_headers(headers).build()? })
    }

    pub(crate) fn ask<R: Request>(&self, request: &R) -> Result<R::Reply> {
        self.read(self.send(R::ROUTE, request, None)?)
    }

    pub(crate) fn export(&self, request: &Export, mut output: impl Write) -> Result<()> {
        let mut reply = self.send(Export::ROUTE, request, None)?;
        std::io::copy(&mut reply, &mut output).context("the export is not whole")?;
        Ok(output.flush()?)
    }

    pub(crate) fn import(&self, request: &Import, lines: Body) -> Result<Imported> {
        self.read(self.send(Import::ROUTE, request, Some(lines))?)
    }

    /// For signing in and out. Gives the answer's text, if it has the status 200.
    pub(crate) fn post_text(&self, path: &str, text: &str) -> Result<Option<String>> {
        let url = format!("{}/{path}", self.url.as_str().trim_end_matches('/'));
        let reply = self.client.post(url).body(text.to_owned()).send().map_err(Unanswered::from);
        let reply = reply.with_context(|| format!("cannot reach Restante at {}", self.url))?;
        match reply.status() {
            StatusCode::OK => Ok(Some(reply.text()?)),
            StatusCode::NO_CONTENT | StatusCode::SEE_OTHER => Ok(None),
            _ => Err(self.refusal(reply)),
        }
    }

    fn read<T: DeserializeOwned>(&self, reply: Response) -> Result<T> {
        serde_json::from_slice(&reply.bytes()?)
            .with_context(|| format!("{} does not answer as Restante does", self.url))
    }

    /// The request's fields go into the path, and then into the body if that is free, else into the query.
    fn send(&self, route: Route, request: &impl Serialize, lines: Option<Body>) -> Result<Response> {
        let Value::Object(mut fields) = serde_json::to_value(request)? else {
            bail!("a request must have fields")
        };
        fields.retain(|_, value| !value.is_null());
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let (mut url, id) = (self.url.clone(), fields.remove("id").map(text).unwrap_or_default());
        if let Ok(mut path) = url.path_segments_mut() {
            let own =
                route.path.split('/').skip(1).map(|segment| if segment == "{id}" { &id } else { segment });
            path.pop_if_empty().extend(["api", "v1"]).extend(own);
        }
        let request = if route.is_post && lines.is_none() {
            self.client.post(url).header(CONTENT_TYPE, "application/json").body(serde_json::to_vec(&fields)?)
        } else {
            url.query_pairs_mut().extend_pairs(fields.into_iter().map(|(name, value)| (name, text(value))));
            match lines {
                Some(lines) => self.client.post(url).header(CONTENT_TYPE, "application/x-ndjson").body(lines),
                None => self.client.get(url),
            }
        };
        let reply = request.send().map_err(Unanswered::from);
        let reply = reply.with_context(|| format!("cannot reach Restante at {}", self.url))?;
        if reply.status().is_success() { Ok(reply) } else { Err(self.refusal(reply)) }
    }

    fn refusal(&self, reply: Response) -> anyhow::Error {
        let status = reply.status();
        let problem = self.read::<Value>(reply).unwrap_or_default();
        match (status, problem["detail"].as_str()) {
            (StatusCode::UNAUTHORIZED, _) => {
                anyhow!(
                    "{} needs a token that it knows; set RESTANTE_TOKEN, or run `restante login`",
                    self.url
                )
            }
            (StatusCode::BAD_REQUEST, Some(detail)) => Usage(detail.into()).into(),
            (_, Some(detail)) => anyhow!("{detail}"),
            (_, None) => anyhow!("{} answered {status}; is that the address of `restante serve`?", self.url),
        }
    }
}
