//! What an action did, on the page that it leads to.

use maud::{Markup, html};

use super::form::Form;
use super::view::Answer;
use crate::words::count;

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Did {
    Discard,
    Restore,
    Mute,
    Unmute,
    Resolve,
    Note,
    Merge,
    Split,
    Replay,
    Pause,
    Resume,
    Cancel,
}

impl Did {
    /// `number` counts the letters or causes that it concerns.
    pub(super) fn then(self, page: &str, number: u64) -> Answer {
        Answer::Go(format!("{page}?did={self}&n={number}"))
    }

    fn in_words(self, number: u64) -> String {
        let letters = count(number, "letter");
        match self {
            Self::Discard | Self::Restore if number == 0 => {
                "Nothing was changed: someone else has changed these letters since you saw them.".into()
            }
            Self::Discard => format!("Discarded {letters}."),
            Self::Restore => format!("Restored {letters}."),
            Self::Mute => "Muted this cause. Its letters are still collected, and raise no alert.".into(),
            Self::Unmute => "Ended the mute of this cause.".into(),
            Self::Resolve if number > 0 => format!(
                "Marked this cause as resolved. That leaves its {letters} open; replay or discard them."
            ),
            Self::Resolve => "Marked this cause as resolved. A later failure makes it regressed.".into(),
            Self::Note => "Added the note.".into(),
            Self::Merge => format!("Merged the two causes into this one, of {letters}."),
            Self::Split => format!("Split the cause into {}. This is the largest.", count(number, "cause")),
            Self::Replay => format!("Started this replay of {letters}."),
            Self::Pause => format!("Paused this replay, with {letters} not yet sent."),
            Self::Resume => format!("Resumed this replay, with {letters} to go."),
            Self::Cancel => format!("Cancelled this replay, and gave {letters} back unsent."),
        }
    }
}

/// For the page of this address.
pub(super) fn notice(address: &Form) -> Markup {
    let did = address.get("did").and_then(|did| did.parse::<Did>().ok());
    let number = address.get("n").and_then(|number| number.parse().ok());
    html! {
        @if let Some((did, number)) = did.zip(number) {
            p.notice #done role="status" {
                (did.in_words(number))
                @if address.get("again").is_some() { " The form came twice, and acted once." }
            }
        }
    }
}
