//! `restante login`. The terminal makes a secret and shows a link with its digest. A person who is signed in allows it
//! there, and the terminal then fetches a session with the secret. So it works over SSH, and with any provider.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use jiff::Timestamp;
use maud::html;
use serde::Deserialize;

use super::layout::Frame;
use super::parts::line;
use super::view::View;
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::problem::Problem;
use crate::web::session::{LIFE, Session, key_for_people};
use crate::words::terminal_code;

const MAX_BODY: usize = 1024;

#[derive(Deserialize)]
struct Form {
    id: String,
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in/terminal", get(allow).post(allow))
        .route("/sign-in/terminal/session", post(fetch))
}

async fn allow(State(app): State<Arc<App>>, request: Parts) -> Response {
    let frame = Frame::new(&app, &request);
    let shown = async {
        let (caller, Form { id }) = (app.settings.caller(&request)?, input::query(&request, None)?);
        let id = blake3::Hash::from_hex(id)
            .map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "this link is not whole"))?;
        let not_a_person = || {
            Problem::new(
                StatusCode::FORBIDDEN,
                "only a person can sign a terminal in; a token goes in RESTANTE_TOKEN",
            )
        };
        let person = app.settings.with_known_groups(app.settings.person(&request).ok_or_else(not_a_person)?);
        let is_allowed = request.method == Method::POST;
        if is_allowed {
            // It ends with the session that allows it, or one could renew itself for ever.
            let until = request
                .extensions
                .get::<Session>()
                .map_or_else(|| Timestamp::now() + LIFE, |session| session.until);
            let (own, session) = (Arc::clone(&app), Session::new(Some(person), until));
            let leave = move |engine: &restante_engine::Engine| {
                Ok(engine
                    .ledger
                    .sessions()
                    .leave_for(&id.to_hex(), &session.sealed(&key_for_people(&own, engine)?))?)
            };
            app.with_engine(Lane::Quick, leave).await?;
        }
        let content = html! {
            form.card.stack.sign-in method="post" action={ "sign-in/terminal?id=" (id) } {
                @if is_allowed {
                    h1 { "The terminal is signed in" }
                    p { "You can close this page." }
                } @else {
                    h1 { "Sign a terminal in?" }
                    p { "It will act as " b { (line(&caller.name, 60)) } ". Allow it only if you have just run " code { "restante login" } " yourself, and it shows this code:" }
                    p { b.mono { (terminal_code(&id.to_hex())) } }
                    div { button.primary { "Allow" } }
                }
            }
        };
        Ok::<_, Problem>(View::new(None, "Sign a terminal in", StatusCode::OK, content))
    };
    match shown.await {
        Ok(view) => frame.show(view),
        Err(problem) if problem.status() == StatusCode::UNAUTHORIZED => {
            super::session::ask(&app, &request, None)
        }
        Err(problem) => frame.problem(&problem),
    }
}

/// The body is the terminal's secret.
async fn fetch(State(app): State<Arc<App>>, body: Body) -> Result<Response, Problem> {
    if app.settings.provider.is_none() && app.settings.proxy.is_none() {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this server signs no people in; a token goes in RESTANTE_TOKEN",
        ));
    }
    let id = blake3::hash(&input::body(&app, body, MAX_BODY).await?);
    let session = app
        .with_engine(Lane::Session, move |engine| Ok(engine.ledger.sessions().fetch_for(&id.to_hex())?))
        .await?;
    Ok(session.map_or_else(|| StatusCode::NO_CONTENT.into_response(), IntoResponse::into_response))
}
