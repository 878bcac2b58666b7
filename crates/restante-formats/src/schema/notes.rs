//! What a record holds beyond its JSON, and how that follows the JSON through a fix.

use std::collections::{HashMap, VecDeque};

use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::{Json, Note};

/// The new JSON, with the notes that the old one has in the same places.
pub(crate) fn carry(old: &Json, new: Json) -> Result<Json> {
    Ok(match (old, new) {
        (Json::Noted(noted), new) => match &**noted {
            (Note::Exact(..), inner) if inner.to_string() == new.to_string() => old.clone(),
            (Note::Exact(..), inner) => carry(inner, new)?,
            (note, inner) => carry(inner, new)?.noted(note.clone()),
        },
        (Json::Object(olds), Json::Object(news)) => {
            let olds: HashMap<_, _> = olds.iter().map(|(name, old)| (name, old)).collect();
            let member = |(name, new): (String, Json)| match olds.get(&name) {
                Some(old) => carry(old, new).map_err(|flaw| flaw.in_field(&name)).map(|new| (name, new)),
                None => Ok((name, new)),
            };
            Json::Object(news.into_iter().map(member).collect::<Result<_>>()?)
        }
        (Json::Array(olds), Json::Array(news)) if has_note(old, |_| true) => {
            let item = |(index, (old, new))| match old {
                Some(old) => carry(old, new).map_err(|flaw| flaw.in_item(index)),
                None => Ok(new),
            };
            Json::Array(
                pair(olds, &news)?.into_iter().zip(news).enumerate().map(item).collect::<Result<_>>()?,
            )
        }
        (_, new) => new,
    })
}

/// The old item that each new one came from: its equal if items were only moved, added or removed, else the one
/// in its place, unless that could give it the unknown fields of another.
fn pair<'a>(olds: &'a [Json], news: &[Json]) -> Result<Vec<Option<&'a Json>>> {
    let [before, after] = [olds, news].map(|items| Vec::from_iter(items.iter().map(Json::to_string)));
    let has_stayed = |index: usize| before.get(index) == after.get(index);
    let mut unpaired: HashMap<&str, VecDeque<&Json>> = HashMap::new();
    for (index, old) in olds.iter().enumerate().filter(|(index, _)| !has_stayed(*index)) {
        unpaired.entry(&before[index]).or_default().push_back(old);
    }
    let equal = |index| match has_stayed(index) {
        true => olds.get(index),
        false => unpaired.get_mut(after[index].as_str())?.pop_front(),
    };
    let equals = Vec::from_iter((0..news.len()).map(equal));
    if equals.iter().all(Option::is_some) {
        return Ok(equals);
    }
    let has_unknown = |old: &Json| has_note(old, |note| matches!(note, Note::Unknown(_)));
    let has_moved = (0..news.len()).any(|index| equals[index].is_some() && !has_stayed(index));
    let is_as_long = olds.len() == news.len();
    if is_as_long && !(has_moved && olds.iter().any(has_unknown)) {
        return Ok(olds.iter().map(Some).collect());
    }
    if is_as_long || unpaired.values().flatten().copied().any(has_unknown) {
        return Err(Flaw::new(
            "has items with fields that the schema does not know, which cannot follow items that both move and change",
        ));
    }
    Ok(equals)
}

fn has_note(json: &Json, is_it: fn(&Note) -> bool) -> bool {
    match json {
        Json::Noted(noted) => is_it(&noted.0) || has_note(&noted.1, is_it),
        Json::Array(items) => items.iter().any(|item| has_note(item, is_it)),
        Json::Object(members) => members.iter().any(|(_, value)| has_note(value, is_it)),
        _ => false,
    }
}
