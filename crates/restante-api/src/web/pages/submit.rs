//! A form acts once. A second submit, by a double click, by Back or to another instance, leads to the first one's result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use maud::html;
use restante_engine::Result;
use restante_ledger::Submission;

use super::form::{Form, ONCE};
use super::parts::link;
use super::view::{Answer, View};
use crate::requests::{Api, Caller};
use crate::web::app::{App, Lane};
use crate::web::problem::Problem;

/// How long a second submit waits for the first.
const PATIENCE: Duration = Duration::from_secs(120);
const UNFINISHED: &str = "this form was sent already, and that has not finished. Reload this page in a while; \
                          if the server has stopped meanwhile, the audit trail says what was done";

/// What makes two submits the same.
#[derive(Clone, Copy)]
pub(super) enum Same {
    /// They come from one preview, whatever was ticked or typed.
    Preview,
    /// They also have the same address and fields, so that another note is another note.
    Content,
}

pub(super) fn key(same: Same, caller: &Caller, path: &str, form: &Form) -> Option<String> {
    let content = matches!(same, Same::Content).then(|| (path, form.encoded()));
    Some(
        blake3::hash(format!("{:?}", (&caller.name, form.get(ONCE)?, content)).as_bytes())
            .to_hex()
            .to_string(),
    )
}

/// A list of letters gets the form's query back, which is not stored with the result.
fn address(result: &str, form: &Form) -> String {
    match (result.strip_prefix("letters?"), form.get("q")) {
        (Some(rest), Some(query)) => format!("{}&{rest}", link("letters", &[("q", query)])),
        _ => result.into(),
    }
}

/// `work` answers with [`Answer::Go`] if it has done something, to an address that has a query string and none of users' text.
pub(super) async fn once(
    app: &Arc<App>,
    (caller, lane): (Caller, Lane),
    (key, form): (Option<String>, Form),
    work: impl Fn(&Api<'_>, &Form) -> Result<Answer> + Copy + Send + 'static,
) -> Result<Answer, Problem> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let (key, own) = (key.clone(), form.clone());
        let asked = key.clone();
        let ask = move |engine: &restante_engine::Engine| {
            Ok(asked.map(|key| engine.ledger.submissions().get(&key)).transpose()?)
        };
        match app.with_engine(Lane::Quick, ask).await? {
            Some(Submission::Done(result)) => return Ok(Answer::Go(address(&result, &form) + "&again=true")),
            Some(Submission::Begun) => tokio::time::sleep(Duration::from_millis(100)).await,
            Some(Submission::New) | None => {
                let first = move |api: &Api<'_>| carry_out(api, key.as_deref(), || work(api, &own));
                match app.turn(lane).await?.with_api(caller.clone(), first).await? {
                    Some(Answer::Go(result)) => return Ok(Answer::Go(address(&result, &form))),
                    Some(answer) => return Ok(answer),
                    None => {}
                }
            }
        }
    }
    Err(Problem::new(StatusCode::CONFLICT, UNFINISHED))
}

/// Nothing if another submit has come first.
fn carry_out(
    api: &Api<'_>,
    key: Option<&str>,
    work: impl FnOnce() -> Result<Answer>,
) -> Result<Option<Answer>> {
    let (submissions, Some(key)) = (api.engine.ledger.submissions(), key) else { return work().map(Some) };
    if !submissions.begin(key)? {
        return Ok(None);
    }
    // A crash here leaves the form as begun, so that it never acts again.
    let answer = work();
    submissions.end(key, if let Ok(Answer::Go(result)) = &answer { Some(result) } else { None }).ok();
    answer.map(Some)
}

/// In place of a preview whose form has been sent. After Back, a new preview would look like the old one, and take other letters.
pub(super) fn sent_already(
    api: &Api<'_>,
    key: Option<String>,
    path: &str,
    form: &Form,
) -> Result<Option<Answer>> {
    let result = match key.map(|key| api.engine.ledger.submissions().get(&key)).transpose()? {
        None | Some(Submission::New) => return Ok(None),
        Some(Submission::Begun) => None,
        Some(Submission::Done(result)) => Some(address(&result, form)),
    };
    let anew = form.without(&[ONCE, "shown", "selection", "accept", "reason", "value", "id"]);
    let content = html! {
        div.narrow {
            h1 { "This form has been sent" }
            p { @if result.is_some() { "It acts only once." } @else { "That has not finished yet. The audit trail says what has been done." } }
            p.actions {
                a.button.primary href=(result.as_deref().unwrap_or("audit")) { @if result.is_some() { "See what it did" } @else { "See the audit trail" } }
                a.button href={ (path) "?" (anew.encoded()) } { "Start a new one" }
            }
        }
    };
    Ok(Some(Answer::Show(View::new(None, "Sent already", StatusCode::OK, content))))
}
