//! What a page answers with.

use axum::http::StatusCode;
use maud::Markup;

pub(super) enum Answer {
    Show(View),
    /// After a change, so that reloading does not repeat it.
    Go(String),
}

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

pub(super) struct View {
    pub(super) section: Option<Section>,
    pub(super) title: String,
    pub(super) status: StatusCode,
    pub(super) content: Markup,
    /// The seconds between its refreshes.
    pub(super) live: Option<u32>,
}

impl View {
    pub(super) fn new(section: Option<Section>, title: &str, status: StatusCode, content: Markup) -> Self {
        Self { section, title: title.into(), status, content, live: None }
    }
}

impl Answer {
    pub(super) fn live(self, seconds: Option<u32>) -> Self {
        match self {
            Self::Show(view) => Self::Show(View { live: seconds, ..view }),
            go @ Self::Go(_) => go,
        }
    }
}

impl Section {
    pub(super) fn show(self, title: &str, content: Markup) -> Answer {
        self.show_as(StatusCode::OK, title, content)
    }

    pub(super) fn show_as(self, status: StatusCode, title: &str, content: Markup) -> Answer {
        Answer::Show(View::new(Some(self), title, status, content))
    }
}
