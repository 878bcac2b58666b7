//! One cause, by the three questions of an incident: what is wrong and since when, why, and is it mended?

use maud::{Markup, html};
use restante_core::{Letter, State};
use restante_engine::Result;
use restante_ledger::{Cause, Facets, Job};
use serde::Deserialize;

use super::chart::{Span, chart, shares};
use super::limits::Limits;
use super::parts::{self, Tone, ago, letter_address, letters_link, line, text, tile};
use super::view::{Answer, Section};
use super::{cause_actions, explain, facets, jobs, trace};
use crate::requests::{
    Api, CauseDetail, CountBy, Explain, GetFacets, ListLetters, ListReplays, Role, ShowCause,
};
use crate::words;

const REPLAYS: usize = 5;

#[derive(Deserialize)]
pub(super) struct Form {
    id: String,
    /// Only those of its letters that match.
    #[serde(default)]
    q: String,
    span: Option<Span>,
}

/// How many letters are in each state.
struct States(Vec<(State, u64)>);

impl States {
    fn of(&self, wanted: &[State]) -> u64 {
        self.0.iter().filter(|(state, _)| wanted.contains(state)).map(|(_, count)| count).sum()
    }
}

pub(super) fn page(api: &Api<'_>, Form { id, q: filter, span }: Form) -> Result<Answer> {
    let CauseDetail { cause, notes } = api.ask(ShowCause { id })?;
    let (q, path) =
        (format!("cause:{} {filter}", cause.id).trim().to_owned(), format!("causes/{}", cause.id));
    let span = span.unwrap_or_else(|| Span::reaching(Some(cause.failing_since)));
    let (series, mut facets) = (span.series(api, &q)?, api.ask(GetFacets { q: q.clone() })?);
    let states = states(api, &facets, &q)?;
    facets
        .facets
        .retain(|facet| !["state", "consumer", "topic", "type", "stage"].contains(&facet.field.as_str()));
    let common = facets::in_common(api, &facets, &q);
    let newest = api.ask(ListLetters { q: q.clone(), cursor: None, limit: Some(8) })?.items;
    let explanation = api.ask(Explain { id: cause.id.clone() })?;
    let mut replays = api.ask(ListReplays::default())?.items;
    replays.retain(|job| names(job, &cause));
    replays.truncate(REPLAYS);
    let (operates, title) =
        (api.may(Role::Operator, &q), cause.r#type.as_deref().map_or("Failure", words::short_type));
    let content = html! {
        header.page {
            div {
                h1 { (line(title, 200)) " " (parts::cause_status(&cause)) }
                p.message { (text(cause.message.as_deref().unwrap_or("(various messages)"), 2000)) }
                p.small { (line(&cause.consumer, 200)) @for part in cause.topic.iter().chain(&cause.stage) { " · " (line(part, 200)) } }
            }
            @if operates { (cause_actions::buttons(&cause, (&q, states.of(&[State::Open])), &path)) }
        }
        @if !filter.trim().is_empty() {
            p.notice { "This page counts, replays and discards only the letters that match " code { (line(&filter, 400)) } ". " a href=(path) { "Show the whole cause" } }
        }
        (tiles(&cause, &states, &q))
        div.columns {
            div {
                section.card {
                    header { h2 { "Since when" } (span.choice(&path, &filter)) }
                    (chart(&series, &q))
                }
                section.card #explain {
                    h2 { "Why" }
                    @if let Some(letter) = newest.first() { (example(letter, &cause)) }
                    (explain::rows(&explanation, &format!("cause:{}", cause.id)))
                    (facets::chips(&common, facets.total, &q))
                    @if let Some((letter, trace)) = newest.first().and_then(|letter| Some((letter, letter.failure.trace.as_ref()?))) {
                        h3 { "Trace of the newest letter" }
                        (trace::folded(trace, &api.engine.settings.frames, &Limits::usual(letter)))
                    }
                }
                section.card #mended { h2 { "Is it fixed?" } (mended(&cause, &states, &q)) }
                @if !replays.is_empty() {
                    section.card.flush { header { h2 { "Latest replays that name this cause" } } (jobs::list(&replays)) }
                }
                section.card.flush {
                    header { h2 { "Newest letters" } a href=(letters_link(&q)) { "All " (words::count(states.of(State::ALL), "letter")) } }
                    (parts::letter_table(&newest))
                }
            }
            div {
                (cause_actions::notebook(&notes, operates.then_some(&path)))
                section.card { h2 { "About" } (about(&cause)) }
                @if !facets.facets.is_empty() { section.card { h2 { "What they have in common" } (facets::list(&facets, &common, &q)) } }
                (cause_actions::regrouping(api, &cause, &path)?)
            }
        }
    };
    Ok(Section::Overview.show(title, content).live(Some(10)))
}

/// From the facets where they count all, so that the page agrees with itself.
fn states(api: &Api<'_>, facets: &Facets, query: &str) -> Result<States> {
    let counts = match facets.facets.iter().find(|facet| facet.field == "state") {
        Some(facet) if facets.exact && facet.distinct == facet.values.len() as u64 => facet.values.clone(),
        _ => api.ask(CountBy { q: query.into(), by: "state".into(), limit: None })?.items,
    };
    Ok(States(
        counts.iter().filter_map(|count| Some((count.value.as_str()?.parse().ok()?, count.count))).collect(),
    ))
}

fn names(job: &Job, cause: &Cause) -> bool {
    let mut ids = restante_ledger::Word::each(&job.query)
        .filter_map(|word| word.0.strip_prefix("cause:"))
        .flat_map(|ids| ids.split(','));
    ids.any(|start| !start.is_empty() && cause.id.starts_with(start))
}

fn tiles(cause: &Cause, states: &States, query: &str) -> Markup {
    let of_all = |state: State| {
        let all = words::count(states.of(State::ALL), "letter");
        html! { a href=(letters_link(&format!("{query} state:{state}"))) { "of " (all) span.unseen { ", " (state) } } }
    };
    html! {
        div.tiles {
            (tile("Open", &words::number(states.of(&[State::Open])), &of_all(State::Open)))
            (tile("Failing since", &words::ago(cause.failing_since), &html! { (words::time(cause.failing_since)) }))
            (tile("Last failed", &words::ago(cause.last_seen), &html! { (words::time(cause.last_seen)) }))
            (tile("Recovered", &words::number(states.of(&[State::Recovered])), &of_all(State::Recovered)))
        }
    }
}

/// A cause's own message lacks whatever varies, which may be the diagnosis.
fn example(letter: &Letter, cause: &Cause) -> Markup {
    html! {
        @if cause.message.as_ref() != Some(&letter.failure.message) {
            p { a href=(letter_address(letter)) { "The newest letter" } " says: " span.mono { (text(&letter.failure.message, 600)) } }
        }
    }
}

fn mended(cause: &Cause, states: &States, query: &str) -> Markup {
    let letters = |wanted: &[State]| {
        Some(states.of(wanted)).filter(|count| *count > 0).map(|count| words::count(count, "letter"))
    };
    let (tone, verdict) = if let Some(open) = letters(&[State::Open, State::Parked]) {
        (Tone::Warning, format!("No: {open} still to be replayed or discarded."))
    } else if let Some(sent) = letters(&[State::Replaying, State::Replayed]) {
        (Tone::Info, format!("Not known yet: {sent} in a replay, with no outcome."))
    } else if let Some(bounced) = letters(&[State::Bounced]) {
        (
            Tone::Neutral,
            format!(
                "None is open here. {bounced} bounced, and went on as new letters, which may be of another cause."
            ),
        )
    } else if let Some(discarded) = letters(&[State::Discarded]) {
        (Tone::Neutral, format!("None is open. {discarded} discarded, and so never handled."))
    } else if let Some(recovered) = letters(&[State::Recovered]) {
        (Tone::Good, format!("Yes: {recovered} recovered, and none is left."))
    } else {
        (Tone::Neutral, "No letter matches.".into())
    };
    let parts = [
        ("recovered", states.of(&[State::Recovered])),
        ("bounced", states.of(&[State::Bounced])),
        ("sent", states.of(&[State::Replaying, State::Replayed])),
        ("unsent", states.of(&[State::Open, State::Parked])),
    ];
    html! {
        p class={ "verdict " (tone) } { (verdict) " The last failure was " (ago(cause.last_seen)) "." }
        div.progress { (shares(&parts, states.of(State::ALL))) }
        p.chips { @for (state, count) in &states.0 { a.chip href=(letters_link(&format!("{query} state:{state}"))) { b { (words::number(*count)) } " " (state) } } }
    }
}

fn about(cause: &Cause) -> Markup {
    let code = |value: Option<&String>| value.map(|value| html! { span.mono { (line(value, 300)) } });
    let facts = [
        ("Cause", code(Some(&cause.id))),
        ("Type", code(cause.r#type.as_ref())),
        ("Frame", code(cause.frame.as_ref())),
        ("First seen", Some(html! { (words::time(cause.first_seen)) })),
        ("Muted until", cause.muted_until.map(|time| html! { (words::time(time)) })),
    ];
    parts::facts(facts.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
