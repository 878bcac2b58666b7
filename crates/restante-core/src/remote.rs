use std::fmt;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;

use crate::{BoxError, Letter, LetterSink, Refusal, http};

/// What a request is filled to. The server takes 32 MiB, so a letter up to that size can go alone.
const REQUEST_BYTES: usize = 4 << 20;
const LONGEST_REQUEST: usize = 32 << 20;
const LONGEST_ANSWER: usize = 64 << 10;

/// Under the runner's own limit, which would refuse the letters of earlier requests too.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Sends letters to the ledger of a `restante serve`, as a place in the chain or as the best-effort copy.
///
/// ```
/// # fn main() -> Result<(), restante_core::BoxError> {
/// let ledger = restante_core::Remote::new("https://restante.example.com")?.token("secret");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Remote {
    client: Client,
    url: Url,
    name: String,
    token: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    new: Option<u64>,
    detail: Option<String>,
}

impl Remote {
    /// `server` is an `http` or `https` URL, with the server's path prefix if it has one. Nothing is sent yet.
    pub fn new(server: &str) -> Result<Self, BoxError> {
        let wrong = "a server is named by a URL that begins with http:// or https://";
        let mut url = http::url(server).ok_or(wrong)?;
        url.path_segments_mut().map_err(|()| wrong)?.pop_if_empty().extend(["api", "v1", "letters"]);
        let client = http::client(Some(&url), Some(TIMEOUT)).build()?;
        Ok(Self { client, name: url.origin().ascii_serialization(), url, token: None })
    }

    /// The token to send as `Authorization: Bearer`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    async fn post(&self, lines: Vec<u8>) -> Result<(), BoxError> {
        let mut request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/x-ndjson");
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let answer = http::send(request.body(lines), LONGEST_ANSWER).await?;
        match (answer.status, serde_json::from_slice(&answer.body).unwrap_or_default()) {
            (StatusCode::OK, Answer { new: Some(_), .. }) => Ok(()),
            (StatusCode::OK, _) => Err("the answer is not that of a Restante server".into()),
            (status, Answer { detail: Some(detail), .. }) => Err(format!("{status}: {detail}").into()),
            (status, _) => Err(status.to_string().into()),
        }
    }
}

impl LetterSink for Remote {
    fn name(&self) -> &str {
        &self.name
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let (mut lines, mut first, mut too_large) = (Vec::new(), 0, Vec::new());
        for index in 0..=letters.len() {
            let line = letters.get(index).map(serde_json::to_vec).transpose()?;
            if !lines.is_empty() && line.as_ref().is_none_or(|line| lines.len() + line.len() >= REQUEST_BYTES)
            {
                if let Err(error) = self.post(std::mem::take(&mut lines)).await {
                    return Err(Refusal::from(error).only(too_large.into_iter().chain(first..letters.len())));
                }
                first = index;
            }
            match line {
                Some(line) if line.len() >= LONGEST_REQUEST => too_large.push(index),
                Some(line) => lines.extend(line.into_iter().chain([b'\n'])),
                None => {}
            }
        }
        match too_large.is_empty() {
            true => Ok(()),
            false => Err(Refusal::from("the letter is over the 32 MiB that a server takes").only(too_large)),
        }
    }
}

/// Leaves out the token and the URL, which may hold a password.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("server", &self.name).finish_non_exhaustive()
    }
}
