//! The console. Each page is a function from a form to markup, and works without script.
//!
//! Links are relative to the page's `<base>`, which holds the path prefix. Users' text goes through
//! [`parts::text`] or [`parts::line`].

mod alerts;
mod audit;
mod cause;
mod chart;
mod counts;
mod discard;
mod explain;
mod facets;
mod fields;
mod job;
mod layout;
mod letter;
mod letters;
mod overview;
mod parts;
mod preview;
mod replay;
mod report;
mod session;
mod sources;
mod terminal;
mod timeline;
mod trace;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use layout::Frame;
use restante_engine::Result;
use serde::de::DeserializeOwned;

use crate::requests::{self, Api, Request, Role};
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::pages::layout::Answer;
use crate::web::problem::Problem;

type Render<F> = fn(&Api<'_>, F) -> Result<Answer>;
type Routes = MethodRouter<Arc<App>>;

pub(crate) fn routes() -> Router<Arc<App>> {
    let asset = |kind, content: &'static str| {
        get(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], content))
    };
    Router::new()
        .route("/", look(overview::page))
        .route("/causes/{id}", look(cause::page))
        .route("/causes/{id}/mute", change::<requests::MuteCause>(|cause| format!("causes/{}", cause.id)))
        .route(
            "/causes/{id}/resolve",
            change::<requests::ResolveCause>(|cause| format!("causes/{}", cause.id)),
        )
        .route(
            "/causes/{id}/notes",
            change::<requests::NoteCause>(|cause| format!("causes/{}#notes", cause.id)),
        )
        .route("/causes/{id}/merge", change::<requests::MergeCauses>(|cause| format!("causes/{}", cause.id)))
        .route(
            "/causes/{id}/split",
            change::<requests::SplitCause>(|parts| {
                parts
                    .items
                    .first()
                    .map(|cause| {
                        parts::link(
                            "./",
                            &[("q", &restante_ledger::Query::term("consumer", &cause.consumer))],
                        )
                    })
                    .unwrap_or_default()
            }),
        )
        .route("/counts", look(counts::page))
        .route("/timeline", route(MethodFilter::GET, Role::Viewer, Lane::Long, timeline::page))
        .route("/letters", look(letters::page))
        .route("/letters/{id}", look(letter::page))
        .route("/letters/{id}/edit", operate(MethodFilter::GET, replay::edit))
        .route(
            "/discard",
            operate(MethodFilter::GET, discard::page).merge(operate(MethodFilter::POST, discard::discard)),
        )
        .route("/restore", operate(MethodFilter::POST, discard::restore))
        .route("/replay", operate(MethodFilter::GET.or(MethodFilter::POST), replay::page))
        .route("/replays", look(job::list).merge(operate(MethodFilter::POST, replay::start)))
        .route("/replays/{id}", look(job::page))
        .route("/replays/{id}/pause", change::<requests::PauseReplay>(job::address))
        .route("/replays/{id}/resume", change::<requests::ResumeReplay>(job::address))
        .route("/replays/{id}/cancel", change::<requests::CancelReplay>(job::address))
        .route("/alerts", look(alerts::page).merge(operate(MethodFilter::POST, alerts::test)))
        .route("/audit", look(audit::page))
        .route("/sources", look(sources::page))
        .route("/report", route(MethodFilter::GET, Role::Viewer, Lane::Long, report::page))
        .merge(session::routes())
        .merge(terminal::routes())
        .route("/assets/console.css", asset("text/css; charset=utf-8", layout::STYLE))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", layout::SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", layout::ICON))
        .fallback(async |State(app): State<Arc<App>>, parts: Parts| {
            Frame::new(&app, &parts).problem(&Problem::new(StatusCode::NOT_FOUND, "there is no such page"))
        })
}

fn look<F: DeserializeOwned + Send + 'static>(render: Render<F>) -> Routes {
    route(MethodFilter::GET, Role::Viewer, Lane::Quick, render)
}

fn operate<F: DeserializeOwned + Send + 'static>(methods: MethodFilter, render: Render<F>) -> Routes {
    route(methods, Role::Operator, Lane::Long, render)
}

/// A form that is a request as it stands.
fn change<R: Request>(then: fn(R::Reply) -> String) -> Routes {
    let render = move |api: &Api<'_>, request: R| Ok(Answer::Go(then(api.ask(request)?)));
    route(MethodFilter::POST, R::ROUTE.role, Lane::Quick, render)
}

fn route<F: DeserializeOwned + Send + 'static>(
    methods: MethodFilter,
    role: Role,
    lane: Lane,
    render: impl Fn(&Api<'_>, F) -> Result<Answer> + Copy + Send + Sync + 'static,
) -> Routes {
    on(methods, move |State(app): State<Arc<App>>, mut parts: Parts, body: Body| async move {
        let frame = Frame::new(&app, &parts);
        let answered = async {
            let caller = app.settings.caller(&parts)?.acting_as(role)?;
            let id = input::id(&mut parts).await?;
            let form = match parts.method {
                Method::POST => input::form(&input::body(&app, body, input::MAX_BODY).await?, id.as_deref())?,
                _ => input::query(&parts, id.as_deref())?,
            };
            app.turn(lane).await?.with_api(caller, move |api| render(api, form)).await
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
