//! Signing in with a token or through the provider, and out.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use maud::html;
use openidconnect::RedirectUrl;
use restante_engine::Error;
use serde::Deserialize;

use super::layout::Frame;
use super::view::View;
use super::{go, parts};
use crate::requests::Role;
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::oidc::{Pending, Provider};
use crate::web::problem::Problem;
use crate::web::session::{COOKIE, LIFE, Session, cookies, key_for_people, set_cookie};

/// Small, since anyone can send it.
const MAX_FORM: usize = 64 << 10;
const CALLBACK: &str = "/sign-in/callback";
/// Holds a sign-in while the browser is at the provider, for so long.
const PENDING: (&str, SignedDuration) = ("restante-sign-in", SignedDuration::from_mins(15));
/// A cookie has room for no longer an address.
const LONGEST_THEN: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    token: String,
    /// The page that was asked for.
    then: String,
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in", post(sign_in))
        .route("/sign-in/provider", get(to_provider))
        .route(CALLBACK, get(from_provider))
        .route("/sign-out", post(sign_out))
}

async fn sign_in(State(app): State<Arc<App>>, request: Parts, body: Body) -> Result<Response, Problem> {
    let form: Form = input::form(&input::body(&app, body, MAX_FORM).await?, None)?;
    let Some(token) = app.settings.token(&form.token).filter(|token| token.caller.has(Role::Viewer)) else {
        return Ok(ask(&app, &request, Some(form.then)));
    };
    let session = Session::new(None, Timestamp::now() + LIFE).sealed(&token.hash);
    Ok((
        [(header::SET_COOKIE, set_cookie(&app.settings, COOKIE, &session, LIFE))],
        go(&app, own_page(&form.then)),
    )
        .into_response())
}

/// With a slash or a backslash first, it would lead to another site.
fn own_page(then: &str) -> &str {
    let is_ours = then.starts_with(|c: char| c.is_ascii_alphabetic() || c == '?')
        && then.chars().all(|c| c.is_ascii_graphic());
    if is_ours { then } else { "" }
}

/// With where it is to send the browser back to. The guard has checked the Host.
fn provider(app: &App, request: &Parts) -> Result<(Arc<Provider>, RedirectUrl), Problem> {
    let (settings, host) = (
        &app.settings,
        request.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default(),
    );
    let root = settings.public_url.as_ref().map_or_else(
        || format!("{}://{host}", settings.scheme()),
        |url| url.as_str().trim_end_matches('/').into(),
    );
    let both = settings.provider.clone().zip(RedirectUrl::new(format!("{root}{CALLBACK}")).ok());
    both.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no sign-in provider is configured"))
}

async fn to_provider(State(app): State<Arc<App>>, request: Parts) -> Response {
    let begun = async {
        let (Form { then, .. }, (provider, back)) =
            (input::query(&request, None)?, provider(&app, &request)?);
        let (url, pending) = app.with_engine(Lane::Provider, move |_| provider.begin(back)).await?;
        let kept = serde_json::to_vec(&(pending, if then.len() > LONGEST_THEN { "" } else { &then }))
            .unwrap_or_default();
        let cookie = set_cookie(&app.settings, PENDING.0, &URL_SAFE_NO_PAD.encode(kept), PENDING.1);
        Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&url)).into_response())
    };
    begun.await.unwrap_or_else(|problem| Frame::new(&app, &request).problem(&problem))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: String,
    code: String,
    error: String,
}

async fn from_provider(State(app): State<Arc<App>>, request: Parts) -> Response {
    let refused = |reason: &str| Error::Forbidden(format!("the sign-in failed: {reason}"));
    let finished = async {
        let (Callback { state, code, error }, (provider, back)) =
            (input::query(&request, None)?, provider(&app, &request)?);
        let mut kept = cookies(&request.headers, PENDING.0).filter_map(|text| {
            serde_json::from_slice::<(Pending, String)>(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()
        });
        let (pending, then) = kept
            .find(|(pending, _)| *pending.state.secret() == state)
            .ok_or_else(|| refused("it was not begun in this browser, or too long ago"))?;
        if code.is_empty() {
            let error =
                String::from_iter(error.chars().filter(|c| c.is_ascii_lowercase() || *c == '_').take(40));
            return Err(refused(&format!("the provider says {error}")).into());
        }
        let (own, used) = (Arc::clone(&app), format!("state {}", blake3::hash(state.as_bytes())));
        let sign_in = move |engine: &restante_engine::Engine| {
            let (sessions, until) = (engine.ledger.sessions(), Timestamp::now() + LIFE);
            // It is noted only after the provider has answered, so that strangers cannot write to the ledger.
            let person =
                (!sessions.has_ended(&used)?).then(|| provider.finish(back, code, pending)).transpose()?;
            match person {
                Some(person) if sessions.end(&used, until)? => {
                    Ok(Session::new(Some(own.settings.with_known_groups(person)), until)
                        .sealed(&key_for_people(&own, engine)?))
                }
                _ => Err(refused("it has been used already")),
            }
        };
        let session = app.with_engine(Lane::Provider, sign_in).await?;
        let cookies = [
            set_cookie(&app.settings, COOKIE, &session, LIFE),
            set_cookie(&app.settings, PENDING.0, "", SignedDuration::ZERO),
        ];
        Ok((AppendHeaders(cookies.map(|cookie| (header::SET_COOKIE, cookie))), go(&app, own_page(&then)))
            .into_response())
    };
    finished.await.unwrap_or_else(|problem: Problem| Frame::new(&app, &request).problem(&problem))
}

async fn sign_out(State(app): State<Arc<App>>, mut request: Parts) -> Result<Response, Problem> {
    if let Some(Session { id, until, .. }) = request.extensions.remove() {
        app.with_engine(Lane::Quick, move |engine| Ok(engine.ledger.sessions().end(&id, until)?)).await?;
    }
    Ok(([(header::SET_COOKIE, set_cookie(&app.settings, COOKIE, "", SignedDuration::ZERO))], go(&app, ""))
        .into_response())
}

/// Stands in for any page, at that page's address. After a try that failed, `again` is the page that was wanted.
pub(super) fn ask(app: &App, request: &Parts, again: Option<String>) -> Response {
    let asked_for = || if request.method == Method::GET { parts::here(request) } else { String::new() };
    let content = html! {
        form.card.stack.sign-in method="post" action="sign-in" {
            h1 { "Sign in" }
            @if app.settings.provider.is_some() {
                div { a.button.primary href=(parts::link("sign-in/provider", &[("then", &again.clone().unwrap_or_else(asked_for))])) { "Sign in with your account" } }
            } @else if app.settings.tokens.is_empty() {
                p { "This console is reached through a proxy that says who you are, and this request did not come through it." }
            }
            @if !app.settings.tokens.is_empty() {
                @if again.is_some() { (parts::mistake("that token is not known, or cannot use the console.")) }
                input type="hidden" name="then" value=(again.clone().unwrap_or_else(asked_for));
                label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                div { button.primary { "Sign in" } }
            }
        }
    };
    let view = View::new(None, "Sign in", StatusCode::UNAUTHORIZED, content);
    ([(header::WWW_AUTHENTICATE, "Bearer")], Frame::new(app, request).show(view)).into_response()
}
