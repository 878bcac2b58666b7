//! What a form or an address carries.

use maud::{Markup, html};
use restante_engine::{Error, Result};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

/// Tells one showing of a form from all others.
pub(super) const ONCE: &str = "once";
/// These are the console's own, and part of no request.
const OWN: [&str; 5] = [ONCE, "shown", "did", "n", "again"];

/// As they were typed. A field that is left blank counts as not given.
#[derive(Clone, Default)]
pub(super) struct Form(Vec<(String, String)>);

impl Form {
    pub(super) fn new(encoded: &[u8], id: Option<String>) -> Self {
        let given = form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.is_empty());
        Self(given.chain(id.map(|id| ("id".into(), id))).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub(super) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    #[must_use]
    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub(super) fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect())
    }

    pub(super) fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    pub(super) fn read<F: DeserializeOwned>(&self) -> Result<F> {
        serde_html_form::from_str(&self.without(&OWN).encoded())
            .map_err(|error| Error::Usage(error.to_string()))
    }

    /// For the next step of the same form.
    pub(super) fn same_once(&self) -> Markup {
        html! { input type="hidden" name=(ONCE) value=[self.get(ONCE)]; }
    }
}

/// For a form that is sent with no preview.
pub(super) fn once() -> Markup {
    html! { input type="hidden" name=(ONCE) value=(restante_ledger::random_id()); }
}
