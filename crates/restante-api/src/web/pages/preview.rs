//! What a replay would do, and the form that starts it.

use maud::{Markup, html};
use restante_engine::replay::{Change, ChangeGroup, Findings, RiskDetail};

use super::form::Form;
use super::parts::{letters_link, line};
use crate::requests::{Order, Previewed};
use crate::words::{self, Line};

pub(super) fn show(order: &Order, Previewed { selection, preview }: &Previewed, form: &Form) -> Markup {
    let found = &preview.found;
    if found.letters == 0 {
        return html! { p.notice { "Nothing to replay: no matching letter is open. Add state:parked to take parked ones." } };
    }
    let records = words::count(found.records, "record");
    html! {
        section.card {
            h2 { (records) " would be sent for " a href=(letters_link(&order.q)) { (words::count(found.letters, "letter")) } }
            ul { @for place in words::destinations(preview) { li { (line(&place, 600)) } } }
            @if let Some(waves) = words::waves(preview) { p { (waves) } }
            @for note in words::notes(preview) { p.notice { (line(&note, 600)) } }
            (changes(&format!("The fix changes {}", words::count(found.changed, "record")), &found.change_groups))
            (changes("These letters differ from their originals, which are sent instead", &found.differences))
            (refusals(found))
        }
        @if found.records + found.skipped > 0 {
            div.card.stack {
                input type="hidden" name="selection" value=(selection);
                @for risk in &order.skip { input type="hidden" name="skip" value=(risk); }
                (risks(order, found, form))
                label { "Reason, for the audit trail (optional)" input name="reason" maxlength="1000" value=[&order.reason]; }
                div.actions {
                    button.primary #send formmethod="post" formaction="replays" {
                        "Send " (records) @if let Some(canary) = order.canary.filter(|size| *size > 0) { ", " (canary) " of them first" }
                    }
                    span.small.stale { "The options have changed; preview them first." }
                }
            }
        }
    }
}

/// One box accepts all the risks that stop the replay. Each that only leaves letters open has its own.
fn risks(order: &Order, found: &Findings, form: &Form) -> Markup {
    let (skipped, stopping): (Vec<_>, Vec<_>) =
        found.risk_details.iter().partition(|detail| order.skip.contains(&detail.risk));
    let example = |RiskDetail { risk, example, .. }: &RiskDetail| html! { a href={ "letters/" (example) } { "See the example" span.unseen { " of " (risk) } } };
    html! {
        @for detail in skipped {
            div.notice.warning {
                label.check {
                    input type="checkbox" name="accept" value=(detail.risk);
                    span { b { "Left open for the risk " (detail.risk) ": " } (line(&found.risks[&detail.risk], 1000)) ". Tick to send them too." }
                }
                div.actions.small { (example(detail)) }
            }
        }
        @for detail in &stopping {
            div.notice.warning {
                b { "Risk " (detail.risk) ": " } (line(&found.risks[&detail.risk], 1000))
                div.actions.small {
                    (example(detail))
                    // An edited value must not stand in an address.
                    @if order.value.is_none() && detail.letters < found.letters {
                        a href={ "replay?" (form.clone().with("skip", &detail.risk.to_string()).encoded()) } { "Leave them open, and send the others" }
                    }
                }
            }
        }
        @if !stopping.is_empty() {
            @let names = Vec::from_iter(stopping.iter().map(|detail| detail.risk.to_string()));
            label.check {
                input type="checkbox" name="accept" value=(names.join(",")) required;
                b { "Accept the risk" @if names.len() > 1 { "s" } " " (names.join(" and ")) }
            }
        }
    }
}

pub(super) fn diff(change: &Change) -> Markup {
    html! {
        @for one in words::diff(change) {
            @match one {
                Line::Removed(text) => del { "- " (text) },
                Line::Added(text) => ins { "+ " (text) },
                Line::More => span { "… and more lines" },
            }
        }
    }
}

fn changes(heading: &str, groups: &[ChangeGroup]) -> Markup {
    html! {
        @if !groups.is_empty() { h3 { (heading) } }
        @for group in groups {
            p { (line(&words::change_group(group), 600)) }
            @if let Some(change) = &group.example {
                div.diff {
                    a.small href={ "letters/" (change.letter) } { (change.letter) }
                    (diff(change))
                }
            }
        }
    }
}

fn refusals(found: &Findings) -> Markup {
    html! {
        @if found.refused > 0 { h3 { (words::count(found.refused, "letter")) " cannot be sent, and will stay as they are" } }
        @for refusal in &found.refusals {
            @let ids = Vec::from_iter(refusal.letters.iter().map(ToString::to_string)).join(",");
            p.notice.warning {
                (words::count(refusal.count, "letter")) ": " (line(&refusal.reason, 600)) " "
                a href=(letters_link(&format!("id:{ids}"))) { "See examples" }
            }
        }
    }
}
