//! Signing in with a token, and out.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use maud::html;
use serde::Deserialize;

use super::layout::{Frame, View};
use super::{go, parts};
use crate::requests::Role;
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::problem::Problem;
use crate::web::session::{Session, set_cookie};

/// Small, since anyone can send it.
const MAX_FORM: usize = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    token: String,
    /// The page that was asked for.
    then: String,
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/sign-in", post(sign_in)).route("/sign-out", post(sign_out))
}

async fn sign_in(State(app): State<Arc<App>>, request: Parts, body: Body) -> Result<Response, Problem> {
    let form: Form = input::form(&input::body(&app, body, MAX_FORM).await?, None)?;
    let Some(token) = app.settings.token(&form.token).filter(|token| token.caller.has(Role::Viewer)) else {
        return Ok(ask(&app, &request, Some(form.then)));
    };
    // With a slash or a backslash first, it would lead to another site.
    let is_ours = form.then.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?')
        && form.then.chars().all(|c| c.is_ascii_graphic());
    let then = if is_ours { &form.then } else { "" };
    Ok(([(header::SET_COOKIE, set_cookie(&app.settings, Some(token)))], go(&app, then)).into_response())
}

async fn sign_out(State(app): State<Arc<App>>, mut request: Parts) -> Result<Response, Problem> {
    if let Some(Session { id, until, .. }) = request.extensions.remove() {
        app.with_engine(Lane::Quick, move |engine| Ok(engine.ledger.sessions().end(&id, until)?)).await?;
    }
    Ok(([(header::SET_COOKIE, set_cookie(&app.settings, None))], go(&app, "")).into_response())
}

/// Stands in for any page, at that page's address. After a try that failed, `again` is the page that was wanted.
pub(super) fn ask(app: &App, request: &Parts, again: Option<String>) -> Response {
    let asked_for = || if request.method == Method::GET { parts::here(request) } else { String::new() };
    let content = html! {
        form.card.stack.sign-in method="post" action="sign-in" {
            h1 { "Sign in" }
            @if app.settings.tokens.is_empty() {
                p { "This console is reached through a proxy that says who you are, and this request did not come through it." }
            } @else {
                @if again.is_some() { (parts::mistake("that token is not known, or cannot use the console.")) }
                input type="hidden" name="then" value=(again.clone().unwrap_or_else(asked_for));
                label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                div { button.primary { "Sign in" } }
            }
        }
    };
    let view = View { section: None, title: "Sign in".into(), status: StatusCode::UNAUTHORIZED, content };
    ([(header::WWW_AUTHENTICATE, "Bearer")], Frame::new(app, request).show(view)).into_response()
}
