//! What a replay would do, and the form that starts it.

use maud::{Markup, html};
use restante_engine::replay::{ChangeGroup, Findings, Preview, RiskDetail};
use url::form_urlencoded;

use super::parts::{letters_link, line};
use crate::requests::{Order, Previewed};
use crate::words::{self, Line};

pub(super) fn show(order: &Order, Previewed { selection, preview }: &Previewed) -> Markup {
    let found = &preview.found;
    if found.letters == 0 {
        return html! { p.notice { "Nothing to replay: no matching letter is open. Add state:parked to take parked ones." } };
    }
    let records = words::count(found.records, "record");
    // The order as it was previewed, whatever has been typed into the form since.
    let previewed = Order { selection: Some(selection.clone()), reason: None, ..order.clone() };
    let fields = serde_html_form::to_string(&previewed).unwrap_or_default();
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
            form.card.stack method="post" action="replays" {
                @for (name, value) in form_urlencoded::parse(fields.as_bytes()) { input type="hidden" name=(name) value=(value); }
                @for detail in &found.risk_details { (risk(order, preview, detail)) }
                label { "Reason, for the audit trail" input name="reason" maxlength="1000" value=[&order.reason]; }
                div.actions {
                    button.primary { "Send " (records) @if let Some(canary) = order.canary.filter(|size| *size > 0) { ", " (canary) " of them first" } }
                    span.small.stale { "The form has changed; preview it again." }
                }
            }
        }
    }
}

fn risk(order: &Order, preview: &Preview, RiskDetail { risk, letters, example, .. }: &RiskDetail) -> Markup {
    let (detail, is_skipped) = (line(&preview.found.risks[risk], 1000), order.skip.contains(risk));
    let without = Order { skip: [&order.skip[..], &[*risk]].concat(), ..order.clone() };
    // An edited value must not stand in an address.
    let can_skip = !is_skipped && order.value.is_none() && *letters < preview.found.letters;
    html! {
        label.check.notice.warning {
            input type="checkbox" name="accept" value=(risk) required[!is_skipped];
            @if is_skipped { span { b { "Left open for the risk " (risk) ": " } (detail) ". Tick to send them too." } }
            @else { span { b { "Accept the risk " (risk) ": " } (detail) } }
        }
        div.actions.small {
            a href={ "letters/" (example) } { "See the example" span.unseen { " of " (risk) } }
            @if can_skip { a href={ "replay?" (serde_html_form::to_string(&without).unwrap_or_default()) } { "Leave them open, and send the others" } }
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
                    @for one in words::diff(change) {
                        @match one {
                            Line::Removed(text) => del { "- " (line(&text, 300)) },
                            Line::Added(text) => ins { "+ " (line(&text, 300)) },
                            Line::More => span { "…" },
                        }
                    }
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
