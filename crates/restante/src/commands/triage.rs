use anyhow::Result;
use restante_api::requests::{
    Discard, MergeCauses, MuteCause, NoteCause, PreviewDiscard, Reclassify, ResolveCause, Restore,
    SplitCause, refuse_empty,
};
use restante_core::State;
use restante_engine::settings::Wait;
use serde_json::json;

use super::look::print_causes;
use crate::context::{Context, confirm};
use crate::output::{self, words};

pub(super) fn discard(context: &Context, query: &str, reason: &str, yes: bool) -> Result<()> {
    refuse_empty(query, State::Open)?;
    let preview = context.ask(PreviewDiscard { q: query.into() })?;
    if preview.letters > 0 && !context.json {
        print_causes(&preview.causes)?;
    }
    if preview.letters > 0 && !yes {
        let (letters, causes) =
            (words::count(preview.letters, "letter"), words::count(preview.cause_count, "cause"));
        confirm(&format!("Discard {letters} of {causes}?"))?;
    }
    let request = Discard { q: query.into(), reason: reason.into(), selection: Some(preview.selection) };
    let discarded = context.ask(request)?.letters;
    context.report(
        json!({"discarded": discarded}),
        format_args!("Discarded {}.", words::count(discarded, "letter")),
    )
}

pub(super) fn restore(context: &Context, query: &str) -> Result<()> {
    let restored = context.ask(Restore { q: query.into(), selection: None })?.letters;
    context
        .report(json!({"restored": restored}), format_args!("Restored {}.", words::count(restored, "letter")))
}

pub(super) fn mute(context: &Context, cause: &str, time: Wait) -> Result<()> {
    let cause = context.ask(MuteCause { id: cause.into(), time })?;
    let state = cause
        .muted_until
        .map_or_else(|| "not muted".into(), |until| format!("muted until {}", words::time(until)));
    context.report(
        json!({"id": cause.id, "muted_until": cause.muted_until}),
        format_args!("Cause {} is {state}.", cause.id),
    )
}

pub(super) fn resolve(context: &Context, cause: &str) -> Result<()> {
    let cause = context.ask(ResolveCause { id: cause.into() })?;
    if cause.open > 0 {
        let open = words::count(cause.open, "open letter");
        output::note(format_args!("It still has {open}; replay or discard them."));
    }
    context
        .report(json!({"id": cause.id, "open": cause.open}), format_args!("Cause {} is resolved.", cause.id))
}

pub(super) fn note(context: &Context, cause: &str, text: String) -> Result<()> {
    let id = context.ask(NoteCause { id: cause.into(), text })?.id;
    context.report(json!({"id": id}), format_args!("The note is on cause {id}."))
}

pub(super) fn merge(context: &Context, id: String, with: Vec<String>) -> Result<()> {
    let cause = context.ask(MergeCauses { id, with })?;
    context.report(
        json!(cause),
        format_args!("Cause {} now has {}.", cause.id, words::count(cause.total, "letter")),
    )
}

pub(super) fn split(context: &Context, id: String) -> Result<()> {
    let parts = context.ask(SplitCause { id })?.items;
    Ok(if context.json { output::json(parts) } else { print_causes(&parts) }?)
}

pub(super) fn reclassify(context: &Context, query: &str) -> Result<()> {
    let changed = context.ask(Reclassify { q: query.into() })?.letters;
    let letters = words::count(changed, "letter");
    context.report(json!({"changed": changed}), format_args!("Changed the labels or cause of {letters}."))
}
