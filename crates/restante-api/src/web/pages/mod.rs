//! The console. Each page is a function from a form to markup, and works without script.
//!
//! Links are relative to the page's `<base>`, which holds the path prefix. Users' text goes through
//! [`parts::text`] or [`parts::line`].
//!
//! Every number says what it counts, every action says what it did, and nothing is green unless it is well.

mod alerts;
mod audit;
mod cause;
mod cause_actions;
mod chart;
mod counts;
mod done;
mod explain;
mod facets;
mod fields;
mod form;
mod history;
mod job;
mod jobs;
mod layout;
mod letter;
mod letters;
mod limits;
mod no_match;
mod overview;
mod parts;
mod preview;
mod replay;
mod report;
mod session;
mod sources;
mod submit;
mod table;
mod terminal;
mod timeline;
mod trace;
mod triage;
mod view;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use form::{Form, ONCE};
use layout::Frame;
use restante_engine::Result;
use serde::de::DeserializeOwned;
use submit::Same;
use view::Answer;

use crate::requests::{Api, Role};
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::problem::Problem;

type Render<F> = fn(&Api<'_>, F) -> Result<Answer>;
type RenderForm = fn(&Api<'_>, &Form) -> Result<Answer>;
type Routes = MethodRouter<Arc<App>>;

#[derive(Clone, Copy)]
enum Kind {
    Page,
    /// It shows a form that acts, and has that form's mark in its address, so that Back finds the same form.
    Preview,
    Action(Same),
}

pub(crate) fn routes() -> Router<Arc<App>> {
    let asset = |kind, content: &'static str| {
        get(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], content))
    };
    let (get, post) = (MethodFilter::GET, MethodFilter::POST);
    Router::new()
        .route("/", look(overview::page))
        .route("/causes/{id}", look(cause::page))
        .route("/causes/{id}/mute", change(cause_actions::mute))
        .route("/causes/{id}/resolve", change(cause_actions::resolve))
        .route("/causes/{id}/notes", change(cause_actions::note))
        .route("/causes/{id}/merge", change(cause_actions::merge))
        .route("/causes/{id}/split", change(cause_actions::split))
        .route("/counts", look(counts::page))
        .route("/timeline", page(get, Role::Viewer, Lane::Long, timeline::page))
        .route("/letters", look(letters::page))
        .route(
            "/letters/{id}",
            look(letter::page).merge(page(post, Role::Admin, Lane::Quick, letter::reveal)),
        )
        .route("/letters/{id}/edit", preview(get, replay::edit))
        .route("/discard", preview(get, triage::discard_page).merge(confirm(triage::discard)))
        .route("/restore", preview(get, triage::restore_page).merge(confirm(triage::restore)))
        .route("/replay", preview(get.or(post), replay::page))
        .route("/replays", look(jobs::page).merge(confirm(replay::start)))
        .route("/replays/{id}", look(job::page))
        .route("/replays/{id}/pause", change(job::pause))
        .route("/replays/{id}/resume", change(job::resume))
        .route("/replays/{id}/cancel", change(job::cancel))
        .route("/alerts", look(alerts::page).merge(page(post, Role::Operator, Lane::Long, alerts::test)))
        .route("/audit", look(audit::page))
        .route("/sources", look(sources::page))
        .route("/report", page(get, Role::Viewer, Lane::Long, report::page))
        .merge(session::routes())
        .merge(terminal::routes())
        .route("/assets/console.css", asset("text/css; charset=utf-8", layout::STYLE))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", layout::SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", layout::ICON))
        .fallback(async |State(app): State<Arc<App>>, parts: Parts| {
            Frame::new(&app, &parts).problem(&Problem::new(StatusCode::NOT_FOUND, "there is no such page"))
        })
}

fn look<F: DeserializeOwned + 'static>(render: Render<F>) -> Routes {
    page(MethodFilter::GET, Role::Viewer, Lane::Quick, render)
}

fn page<F: DeserializeOwned + 'static>(
    methods: MethodFilter,
    role: Role,
    lane: Lane,
    render: Render<F>,
) -> Routes {
    route(methods, (role, lane, Kind::Page), move |api, form| render(api, form.read()?))
}

fn preview(methods: MethodFilter, render: RenderForm) -> Routes {
    route(methods, (Role::Operator, Lane::Long, Kind::Preview), render)
}

fn confirm(act: RenderForm) -> Routes {
    route(MethodFilter::POST, (Role::Operator, Lane::Long, Kind::Action(Same::Preview)), act)
}

/// A small change, which has no preview.
fn change<F: DeserializeOwned + 'static>(act: Render<F>) -> Routes {
    route(MethodFilter::POST, (Role::Operator, Lane::Quick, Kind::Action(Same::Content)), move |api, form| {
        act(api, form.read()?)
    })
}

fn route(
    methods: MethodFilter,
    (role, lane, kind): (Role, Lane, Kind),
    render: impl Fn(&Api<'_>, &Form) -> Result<Answer> + Copy + Send + Sync + 'static,
) -> Routes {
    on(methods, move |State(app): State<Arc<App>>, mut parts: Parts, body: Body| async move {
        let frame = Frame::new(&app, &parts);
        let answered = async {
            let (caller, id) = (app.settings.caller(&parts)?.acting_as(role)?, input::id(&mut parts).await?);
            let form = match parts.method {
                Method::POST => Form::new(&input::body(&app, body, input::MAX_BODY).await?, id),
                _ => Form::new(parts.uri.query().unwrap_or_default().as_bytes(), id),
            };
            let path = parts.uri.path().trim_start_matches('/').to_owned();
            match kind {
                Kind::Page => app.turn(lane).await?.with_api(caller, move |api| render(api, &form)).await,
                Kind::Preview if parts.method == Method::GET && form.get(ONCE).is_none() => {
                    Ok(Answer::Go(format!(
                        "{path}?{}",
                        form.without(&["id"]).with(ONCE, &restante_ledger::random_id()).encoded()
                    )))
                }
                Kind::Preview => {
                    let key = submit::key(Same::Preview, &caller, &path, &form);
                    let show = move |api: &Api<'_>| {
                        submit::sent_already(api, key, &path, &form)?.map_or_else(|| render(api, &form), Ok)
                    };
                    app.turn(lane).await?.with_api(caller, show).await
                }
                Kind::Action(same) => {
                    let key = submit::key(same, &caller, &path, &form);
                    submit::once(&app, (caller, lane), (key, form), render).await
                }
            }
        };
        match answered.await {
            Ok(Answer::Show(view)) => frame.show(view),
            Ok(Answer::Go(address)) => go(&app, &address),
            Err(problem) if problem.status() == StatusCode::UNAUTHORIZED => session::ask(&app, &parts, None),
            Err(problem) => frame.problem(&problem),
        }
    })
}

fn go(app: &App, address: &str) -> Response {
    Redirect::to(&format!("{}/{address}", app.settings.prefix())).into_response()
}
