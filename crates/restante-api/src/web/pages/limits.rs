//! How much of a letter its page shows. Whatever is cut has a link to the page that cuts nothing.

use maud::{Markup, html};
use restante_core::Letter;

use super::parts::{letter_address, link, text};

pub(super) struct Limits {
    /// The address of the page that cuts nothing, unless this is it.
    whole: Option<String>,
}

impl Limits {
    pub(super) const NONE: Self = Self { whole: None };

    pub(super) fn usual(letter: &Letter) -> Self {
        Self { whole: Some(link(&letter_address(letter), &[("whole", "true")])) }
    }

    /// The same, with the value in this form.
    pub(super) fn with_shape(&self, shape: &str) -> Self {
        Self { whole: self.whole.as_ref().map(|whole| format!("{whole}&as={shape}")) }
    }

    pub(super) fn most(&self, usual: usize) -> usize {
        if self.whole.is_some() { usual } else { usize::MAX }
    }

    pub(super) fn link(&self, is_cut: bool) -> Markup {
        html! { @if let Some(whole) = self.whole.as_ref().filter(|_| is_cut) { " " a.small href=(whole) { "Show all" } } }
    }

    pub(super) fn text(&self, whole: &str, usual: usize) -> Markup {
        html! { (text(whole, self.most(usual))) (self.link(whole.len() > usual)) }
    }
}
