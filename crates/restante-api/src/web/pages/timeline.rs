//! One key's records, and what became of each.

use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::inspect::Timeline;
use serde::Deserialize;

use super::Answer;
use super::layout::Section;
use super::parts::{self, badge, line};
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
        timeline.transpose().map(|timeline| timeline.as_ref().map(table).unwrap_or_default()),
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

fn table(Timeline { items, notes, .. }: &Timeline) -> Markup {
    let heading = html! { th { "Time" } th { "Place" } th { "Consumers" } th { "Value" } };
    let rows = html! {
        @for item in items {
            tr {
                td.dim { (item.time.map(words::time).unwrap_or_default()) }
                td.mono { (line(&words::place(item), 100)) }
                td {
                    @for one in &item.consumers {
                        div {
                            (line(&one.consumer, 60)) " " (badge(&one.state)) " "
                            @if let Some(id) = one.letter { a href={ "letters/" (id) } { (line(one.error.as_deref().unwrap_or_default(), 120)) } }
                        }
                    }
                }
                td.mono { (line(words::key_value(item), 300)) }
            }
        }
    };
    html! {
        @for note in notes { p.notice { (line(note, 600)) } }
        section.card.flush {
            @if items.is_empty() { p.empty { "No record has this key." } } @else { (parts::table("Records of the key", &heading, &rows)) }
        }
    }
}
