//! `explain` and `timeline`.

use anyhow::Result;
use restante_api::requests::{Explain, ShowTimeline};
use restante_engine::inspect::{Handling, Timeline};

use crate::context::Context;
use crate::output::table::Column::{Main, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

pub(super) fn explain(context: &Context, cause: String) -> Result<()> {
    let explanation = context.ask(Explain { id: cause })?;
    if context.json {
        output::json(&explanation.rows)?;
    } else if explanation.rows.is_empty() && explanation.others > 0 {
        output::line("Nothing in the records stands out.")?;
    } else {
        explanation.lines().try_for_each(|line| output::line(words::clean_line(&line)))?;
    }
    output::note(words::clean_line(&explanation.method()));
    Ok(())
}

pub(super) fn timeline(context: &Context, key: String, topic: Option<String>) -> Result<()> {
    let Timeline { items, notes, .. } = context.ask(ShowTimeline { key, topic })?;
    if context.json {
        output::json(items)?;
    } else if items.is_empty() {
        output::note("No record has this key.");
    } else {
        let handling = |Handling { consumer, state, letter, .. }: &Handling| {
            format!("{consumer}: {state}{}", letter.map(|id| format!(" {id}")).unwrap_or_default())
        };
        Table::new([Whole("TIME"), Text("PLACE"), Whole("CONSUMERS"), Main("VALUE")]).print(
            items.iter().map(|item| {
                let consumers = Vec::from_iter(item.consumers.iter().map(handling)).join(", ");
                [
                    item.time.map(words::time).unwrap_or_default(),
                    words::place(item),
                    consumers,
                    words::key_value(item).into(),
                ]
            }),
        )?;
    }
    notes.iter().for_each(|note| output::note(words::clean_line(note)));
    Ok(())
}
