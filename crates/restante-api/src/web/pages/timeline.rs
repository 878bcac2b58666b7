//! One key's records, and what became of each.

use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::inspect::Timeline;
use serde::Deserialize;

use super::parts::{self, badge, line};
use super::table::Column::{Number, Plain};
use super::table::table;
use super::view::{Answer, Section};
use crate::requests::{Api, ShowTimeline};
use crate::words;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    key: String,
    topic: Option<String>,
}

pub(super) fn page(api: &Api<'_>, Form { key, topic }: Form) -> Result<Answer> {
    let timeline =
        (!key.is_empty()).then(|| api.ask(ShowTimeline { key: key.clone(), topic: topic.clone() }));
    let (status, content) = parts::or_mistake(
        timeline.transpose().map(|timeline| timeline.as_ref().map(list).unwrap_or_default()),
    )?;
    let page = html! {
        h1 { "Timeline of a key" }
        form.search method="get" action="timeline" {
            input name="key" value=(key) aria-label="Key" placeholder="Key" required;
            input name="topic" value=[topic] aria-label="Topic" placeholder="Topic";
            button { "Show" }
        }
        (content)
    };
    Ok(Section::Letters.show_as(status, "Timeline", page))
}

fn list(Timeline { items, notes, .. }: &Timeline) -> Markup {
    let rows = items.iter().map(|item| {
        let consumers = html! {
            @for one in &item.consumers {
                div {
                    (line(&one.consumer, 60)) " " (badge(&one.state)) " "
                    @if let Some(id) = one.letter { a href={ "letters/" (id) } { (line(one.error.as_deref().unwrap_or_default(), 120)) } }
                }
            }
        };
        let mono = |text: &str, most| html! { span.mono { (line(text, most)) } };
        [html! { (item.time.map(words::time).unwrap_or_default()) }, mono(&words::place(item), 100), consumers, mono(words::key_value(item), 300)]
    });
    html! {
        @for note in notes { p.notice { (line(note, 600)) } }
        section.card.flush {
            @if items.is_empty() { p.empty { "No record has this key." } } @else { (table("Records of the key", &[Number("Time"), Plain("Place"), Plain("Consumers"), Plain("Value")], rows)) }
        }
    }
}
