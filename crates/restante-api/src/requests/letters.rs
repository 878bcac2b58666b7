use std::collections::{BTreeMap, VecDeque};

use restante_core::{Letter, LetterId, Record};
use restante_engine::Result;
use restante_engine::replay::{Change, Plan};
use restante_ledger::{Audit, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route, not_found, page_size};
use crate::words;

/// Bounds the walk, since imported letters can name any parent.
const GENERATIONS: usize = 50;

impl Api<'_> {
    fn find(&self, id: LetterId) -> Result<Option<Letter>> {
        Ok(self.engine.ledger.letters().page(&self.scope()?.with_ids(vec![id]), None, 1)?.0.pop())
    }

    /// The letter with nothing masked.
    pub(super) fn letter(&self, id: &str) -> Result<Letter> {
        let wanted = LetterId::from_text(id.trim_start_matches("id:"));
        if let Some(letter) = self.find(wanted)? {
            return Ok(letter);
        }
        Err(not_found(
            match self.engine.ledger.deletions().of(wanted)?.filter(|_| self.only_own().is_none()) {
                Some(Audit { at, action, .. }) => {
                    let why =
                        action.detail.map(|why| format!(": {}", self.masks().text(&why))).unwrap_or_default();
                    format!("letter `{id}` was deleted by {} at {}{why}", action.actor, words::time(at))
                }
                None => format!("there is no letter `{id}`; `restante letters` lists them"),
            },
        ))
    }

    fn masked(&self, mut letter: Letter) -> Letter {
        if self.is_masked() && self.masks().cover(&letter) {
            // These quote a replay's fix, and what that fix said of the record.
            let quoting = |action: &str| ["claimed", "not sent"].contains(&action);
            letter
                .history
                .iter_mut()
                .filter(|event| quoting(&event.action))
                .for_each(|event| event.detail = None);
        }
        self.masks().letter(&mut letter);
        letter
    }
}

/// Lists letters, the latest failure first, without their history and their dialect's headers.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListLetters {
    /// A query.
    pub q: String,
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default. Large letters make a page shorter.
    pub limit: Option<usize>,
}

impl Request for ListLetters {
    type Reply = Page<Letter>;
    const ROUTE: Route = Route::get("/letters", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let (after, limit) = (self.cursor.as_deref().map(str::parse).transpose()?, page_size(self.limit)?);
        let (letters, next) = api.engine.ledger.letters().page(&api.select(&self.q)?, after, limit)?;
        let items = letters.into_iter().map(|letter| brief(api.masked(letter))).collect();
        Ok(Page { items, next: next.map(|cursor| cursor.to_string()) })
    }
}

fn brief(mut letter: Letter) -> Letter {
    letter.history.clear();
    if let Some(found) = &mut letter.found_at {
        (found.headers, found.record_headers_at, found.key, found.value) = Default::default();
    }
    letter
}

/// Shows one letter, with its history.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowLetter {
    pub id: String,
}

impl Request for ShowLetter {
    type Reply = Letter;
    const ROUTE: Route = Route::get("/letters/{id}", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Letter> {
        Ok(api.masked(api.letter(&self.id)?))
    }
}

/// Shows one letter with nothing masked. If a mask covers it, this is an audited admin action.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExactLetter {
    pub id: String,
}

impl Request for ExactLetter {
    type Reply = Letter;
    const ROUTE: Route = Route::get("/letters/{id}/exact", Role::Viewer);

    fn about(&self) -> Option<String> {
        Some(format!("id:{}", LetterId::from_text(self.id.trim_start_matches("id:"))))
    }

    fn answer(self, api: &Api<'_>) -> Result<Letter> {
        exact(api, &self.id, "a download")
    }
}

/// As [`ExactLetter`], for a page that shows one field of it, or all.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reveal {
    pub id: String,
    pub field: Option<String>,
}

impl Request for Reveal {
    type Reply = Letter;
    const ROUTE: Route = Route::post("/letters/{id}", Role::Admin);

    fn about(&self) -> Option<String> {
        ExactLetter { id: self.id.clone() }.about()
    }

    fn answer(self, api: &Api<'_>) -> Result<Letter> {
        let field = self
            .field
            .map_or_else(|| "the whole letter".into(), |field| words::cut(&api.masks().text(&field), 200));
        exact(api, &self.id, &format!("revealing {field}"))
    }
}

fn exact(api: &Api<'_>, id: &str, what: &str) -> Result<Letter> {
    let letter = api.letter(id)?;
    api.expose(&Query::parse(&format!("id:{}", letter.id.unwrap_or_else(|| letter.identity())))?, what)?;
    Ok(letter)
}

/// Lists the letters of one record, oldest first: those that this one bounced from, itself, and its bounces.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Generations {
    /// The letter that was asked for.
    pub id: Option<LetterId>,
    pub letters: Vec<Letter>,
    /// The replays that sent a value edited by hand, each with that edit unless masks hide it.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub edits: BTreeMap<String, Option<Change>>,
}

impl Generations {
    pub fn letter(&self) -> Option<&Letter> {
        self.letters.iter().find(|letter| letter.id == self.id)
    }
}

impl Request for Family {
    type Reply = Generations;
    const ROUTE: Route = Route::get("/letters/{id}/family", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let mut letters = VecDeque::from([api.letter(&self.id)?]);
        let id = letters.front().and_then(|letter| letter.id);
        let find = |id: Option<LetterId>, known: &VecDeque<Letter>| {
            let new = id.filter(|id| known.iter().all(|letter| letter.id != Some(*id)));
            new.map(|id| api.find(id)).transpose().map(Option::flatten)
        };
        for _ in 0..GENERATIONS {
            let before = letters.len();
            if let Some(parent) = find(letters.front().and_then(|first| first.parent), &letters)? {
                letters.push_front(parent);
            }
            let last = letters.back().and_then(|last| last.id);
            let child = last.map(|id| api.engine.ledger.letters().child(id)).transpose()?.flatten();
            letters.extend(find(child, &letters)?);
            if letters.len() == before {
                break;
            }
        }
        let edits = letters.iter().flat_map(|letter| edits(api, letter)).collect();
        Ok(Generations { id, edits, letters: letters.into_iter().map(|letter| api.masked(letter)).collect() })
    }
}

fn edits(api: &Api<'_>, letter: &Letter) -> Vec<(String, Option<Change>)> {
    let claims = letter
        .history
        .iter()
        .filter(|event| event.action == "claimed")
        .filter_map(|event| event.replay.as_ref());
    let edit = |id: &String| {
        // An imported history can name replays of another ledger.
        let edited = Plan::of(&api.engine.ledger.replays().get(id).ok()?).ok()?.fix.edited?;
        let before = letter.readable().into_owned();
        let mut after = before.clone();
        after.value = edited.value;
        let view = |record: Record| api.engine.intake().view(letter, record).record;
        let change = || {
            Some(Change {
                letter: letter.id?,
                before: view(before),
                after: view(after),
                decoded_before: None,
                decoded_after: None,
            })
        };
        // An edit can move hidden text to where no mask looks.
        let is_hidden = api.is_masked() && api.masks().cover(letter);
        Some((id.clone(), if is_hidden { None } else { change() }))
    };
    claims.take(GENERATIONS).filter_map(edit).collect()
}
