//! What is around every page.

use std::sync::LazyLock;

use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, html};

use super::done;
use super::form::Form;
use super::parts::{self, line};
use super::view::{Section, View};
use crate::requests::{Caller, Role, offers};
use crate::web::app::App;
use crate::web::problem::Problem;
use crate::words::{self, clean_line, cut};

pub(super) const STYLE: &str =
    concat!(include_str!("../../../assets/base.css"), include_str!("../../../assets/parts.css"));
pub(super) const SCRIPT: &str = include_str!("../../../assets/console.js");
pub(super) const ICON: &str = include_str!("../../../assets/icon.svg");

/// In the assets' addresses, so that browsers can keep them for good.
static EDITION: LazyLock<String> =
    LazyLock::new(|| blake3::hash([STYLE, SCRIPT, ICON].concat().as_bytes()).to_hex()[..8].into());

const SECTIONS: &[(Section, &str, &str)] = &[
    (Section::Overview, "Overview", "./"),
    (Section::Letters, "Letters", "letters"),
    (Section::Replays, "Replays", "replays"),
    (Section::Alerts, "Alerts", "alerts"),
    (Section::Report, "Report", "report"),
    (Section::Sources, "Sources", "sources"),
    (Section::Audit, "Audit", "audit"),
];

pub(super) struct Frame {
    prefix: String,
    /// This page's address.
    here: String,
    address: Form,
    is_list: bool,
    caller: Option<Caller>,
    is_signed_in: bool,
}

impl Frame {
    pub(super) fn new(app: &App, request: &Parts) -> Self {
        Self {
            prefix: app.settings.prefix().into(),
            here: parts::here(request),
            address: Form::new(request.uri.query().unwrap_or_default().as_bytes(), None),
            is_list: ["/", "/letters"].contains(&request.uri.path()),
            caller: app.settings.caller(request).ok().filter(|caller| caller.acting_as(Role::Viewer).is_ok()),
            is_signed_in: request.extensions.get::<crate::web::session::Session>().is_some(),
        }
    }

    pub(super) fn problem(&self, problem: &Problem) -> Response {
        let content = html! {
            div.narrow {
                h1 { (problem.title) }
                (parts::mistake(&problem.detail))
                p { a href="./" { "Go to the overview" } }
            }
        };
        self.show(View::new(None, problem.title, problem.status(), content))
    }

    pub(super) fn show(&self, View { section, title, status, content, live }: View) -> Response {
        let live = live.filter(|_| status.is_success());
        // From one list to the other, the query goes along.
        let query = self.address.get("q").filter(|_| self.is_list && status.is_success()).unwrap_or_default();
        let sections = SECTIONS.iter().filter(|(one, ..)| {
            *one != Section::Alerts || self.caller.as_ref().is_some_and(offers::sees_alerts)
        });
        let asset = |name| format!("assets/{name}?{}", *EDITION);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href={ (self.prefix) "/" };
                    title { (clean_line(&cut(&title, 100))) " · Restante" }
                    link rel="icon" href=(asset("icon.svg"));
                    link rel="stylesheet" href=(asset("console.css"));
                    script type="module" src=(asset("console.js")) {}
                }
                body {
                    header.top {
                        a.skip href={ "./" (self.here) "#main" } { "Skip to the content" }
                        a.brand href="./" { img src=(asset("icon.svg")) alt="" width="22" height="22"; "Restante" }
                        @if let Some(caller) = &self.caller {
                            nav aria-label="Sections" {
                                @for (one, name, address) in sections {
                                    @let keeps_query = matches!(one, Section::Overview | Section::Letters) && section != Some(*one);
                                    a href=(parts::link(address, &[("q", if keeps_query { query } else { "" })])) aria-current=[(section == Some(*one)).then_some("page")] { (name) }
                                }
                            }
                            span.who { (line(&caller.name, 60)) " " span.badge { (caller.role) } @if !caller.teams.is_empty() { " " span.badge { (line(&caller.teams.join(", "), 40)) } } }
                        }
                        @if self.is_signed_in {
                            form method="post" action="sign-out" { button.quiet { "Sign out" } }
                        }
                    }
                    main #main {
                        p.notice.bad #stale role="alert" hidden {}
                        (done::notice(&self.address))
                        // As one, so that no number is older than the one beside it.
                        div #live data-live=[live] {
                            (content)
                            @if section.is_some() {
                                p.small.as-of { "As of " (words::time(Timestamp::now())) @if live.is_some() { "; this page keeps itself current" } "." }
                            }
                        }
                    }
                }
            }
        };
        (status, Html(page.into_string())).into_response()
    }
}
