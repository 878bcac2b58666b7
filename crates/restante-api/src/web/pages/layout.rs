//! What is around every page.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::parts::{self, line};
use crate::requests::Caller;
use crate::web::app::App;
use crate::web::problem::Problem;
use crate::words::{clean_line, cut};

pub(super) const STYLE: &str =
    concat!(include_str!("../../../assets/base.css"), include_str!("../../../assets/parts.css"));
pub(super) const SCRIPT: &str = include_str!("../../../assets/console.js");
pub(super) const ICON: &str = include_str!("../../../assets/icon.svg");

/// In the assets' addresses, so that browsers can keep them for good.
static EDITION: LazyLock<String> =
    LazyLock::new(|| blake3::hash([STYLE, SCRIPT, ICON].concat().as_bytes()).to_hex()[..8].into());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Overview,
    Letters,
    Replays,
    Alerts,
    Report,
    Sources,
    Audit,
}

const SECTIONS: &[(Section, &str, &str)] = &[
    (Section::Overview, "Overview", "./"),
    (Section::Letters, "Letters", "letters"),
    (Section::Replays, "Replays", "replays"),
    (Section::Alerts, "Alerts", "alerts"),
    (Section::Report, "Report", "report"),
    (Section::Sources, "Sources", "sources"),
    (Section::Audit, "Audit", "audit"),
];

pub(super) struct View {
    pub(super) section: Option<Section>,
    pub(super) title: String,
    pub(super) status: StatusCode,
    pub(super) content: Markup,
}

impl Section {
    pub(super) fn show(self, title: &str, content: Markup) -> Answer {
        self.show_as(StatusCode::OK, title, content)
    }

    pub(super) fn show_as(self, status: StatusCode, title: &str, content: Markup) -> Answer {
        Answer::Show(View { section: Some(self), title: title.into(), status, content })
    }
}

pub(super) struct Frame {
    prefix: String,
    /// This page's address.
    here: String,
    caller: Option<Caller>,
    is_signed_in: bool,
}

impl Frame {
    pub(super) fn new(app: &App, request: &Parts) -> Self {
        Self {
            prefix: app.settings.prefix().into(),
            here: parts::here(request),
            caller: app.settings.caller(request).ok(),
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
        self.show(View { section: None, title: problem.title.into(), status: problem.status(), content })
    }

    pub(super) fn show(&self, View { section, title, status, content }: View) -> Response {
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
                                @for (one, name, address) in SECTIONS {
                                    a href=(address) aria-current=[(section == Some(*one)).then_some("page")] { (name) }
                                }
                            }
                            span.who { (line(&caller.name, 60)) " " span.badge { (caller.role) } @if !caller.teams.is_empty() { " " span.badge { (line(&caller.teams.join(", "), 40)) } } }
                        }
                        @if self.is_signed_in {
                            form method="post" action="sign-out" { button.quiet { "Sign out" } }
                        }
                    }
                    main #main { (content) }
                }
            }
        };
        (status, Html(page.into_string())).into_response()
    }
}

pub(crate) enum Answer {
    Show(View),
    /// After a change, so that reloading does not repeat it.
    Go(String),
}
