//! Handing letters in.

use std::io::BufRead;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use restante_core::{BrokerKind, Event, Letter, LetterId, Origin, State};
use restante_engine::replay::POSTED;
use restante_engine::{Error, Result};
use restante_formats::letter_lines;
use restante_ledger::{Packer, Stored};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Api, Role, Route};
use crate::words;

/// The most letters in one post.
pub const MAX_POSTED: usize = 50_000;
const MAX_LINKS: usize = 1000;
pub const POST_LETTERS: Route = Route::post("/letters", Role::Intake);
const NO_LETTERS: &str = "the body must be one letter as a JSON object, or an array or JSON Lines of them";
const BAD_LINES_SHOWN: usize = 20;

/// Stores the letters of an export, with their states and histories. Lines that are not letters are named, and
/// the others are still stored.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    /// What the audit trail calls the file.
    pub name: String,
}

impl Import {
    pub const ROUTE: Route = Route::post("/import", Role::Admin);
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub stored: Stored,
    /// How many lines are not letters.
    pub refused: u64,
    /// The first 20 of them.
    pub bad_lines: Vec<BadLine>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BadLine {
    pub line: u64,
    pub reason: String,
}

/// What is read of a posted letter to know that it is within the limits. It takes no memory.
#[derive(Deserialize)]
struct Sizes {
    failure: Chain,
}

#[derive(Deserialize)]
struct Chain {
    #[serde(default)]
    chain: Vec<IgnoredAny>,
}

impl Api<'_> {
    /// Stores one letter, or an array or JSON Lines of them, all or none.
    pub fn post(&self, body: &[u8]) -> Result<Stored> {
        self.caller.require(POST_LETTERS.role)?;
        let body = restante_formats::text::read(body).map_err(|_| Error::Usage(NO_LETTERS.into()))?;
        let letters = split(&body)?;
        let (mut packer, mut entries, clusters) =
            (Packer::default(), Vec::new(), self.engine.ledger.collected().clusters()?);
        let posted = self.only_own().filter(|_| self.caller.has(Role::Operator)).map(|own| {
            let mut event = Event::new(self.engine.ledger.clock().now(), POSTED);
            event.actor = Some(own.actor.into());
            event
        });
        for letter in letters {
            let mut letter =
                letter_lines::letter(letter.get()).map_err(|error| unreadable(entries.len(), &error))?;
            // What was done with a letter is for this ledger to say, not for the service that failed.
            (letter.state, letter.cause, letter.parent, letter.stored_at) = (State::Open, None, None, None);
            (letter.replays, letter.repeats, letter.history) = (0, 0, Vec::new());
            letter.history.extend(posted.clone());
            identify(&mut letter, &clusters);
            entries.push(self.engine.intake().admit(&mut packer, letter)?);
        }
        self.engine.ledger.arrivals().store_within(&entries, &self.scope()?).map_err(|error| match error {
            restante_ledger::Error::Refused(why) => Error::Forbidden(format!("nothing was stored: {why}")),
            other => other.into(),
        })
    }

    pub fn import(&self, Import { name }: &Import, input: impl BufRead) -> Result<Imported> {
        self.caller.require(Import::ROUTE.role)?;
        self.refuse_confined()?;
        let (mut refused, mut bad_lines) = (0, Vec::new());
        let stored = self.engine.intake().import(input, name, &self.caller.name, |line, reason| {
            refused += 1;
            if bad_lines.len() < BAD_LINES_SHOWN {
                bad_lines.push(BadLine { line, reason: words::cut(&reason, 200) });
            }
        })?;
        Ok(Imported { stored, refused, bad_lines })
    }
}

fn unreadable(index: usize, error: &serde_json::Error) -> Error {
    Error::Usage(format!(
        "nothing was stored, since letter {} cannot be read: {}",
        index + 1,
        words::cut(&error.to_string(), 300)
    ))
}

/// Each letter's JSON. Counting is cheap, so too many are refused before any is packed.
fn split(body: &str) -> Result<Vec<&RawValue>> {
    let too_many = || Error::Usage(format!("one request can hold at most {MAX_POSTED} letters"));
    let letters: Vec<&RawValue> = match body.trim_ascii_start().as_bytes() {
        [b'[', ..] => {
            let broken =
                |error| Error::Usage(format!("nothing was stored, since the array cannot be read: {error}"));
            if serde_json::from_str::<Vec<IgnoredAny>>(body).map_err(broken)?.len() > MAX_POSTED {
                return Err(too_many());
            }
            serde_json::from_str(body).map_err(broken)?
        }
        [b'{', ..] => {
            let letters =
                serde_json::Deserializer::from_str(body).into_iter().take(MAX_POSTED + 1).enumerate();
            letters
                .map(|(index, letter)| letter.map_err(|error| unreadable(index, &error)))
                .collect::<Result<_>>()?
        }
        _ => return Err(Error::Usage(NO_LETTERS.into())),
    };
    if letters.len() > MAX_POSTED {
        return Err(too_many());
    }
    let has_long_chain = |letter: &&RawValue| {
        serde_json::from_str(letter.get()).is_ok_and(|Sizes { failure }| failure.chain.len() > MAX_LINKS)
    };
    match letters.iter().position(has_long_chain) {
        Some(index) => Err(Error::Usage(format!(
            "nothing was stored, since the chain of letter {} has more than {MAX_LINKS} errors",
            index + 1
        ))),
        None => Ok(letters),
    }
}

/// Makes a sender's letter one with the same failure from the collector, and not one with another failure.
fn identify(letter: &mut Letter, clusters: &[(String, String)]) {
    if let Some(Origin::Kafka(origin)) = &mut letter.origin {
        let is_meant = |(id, name): &&(String, String)| {
            BrokerKind::of_cluster(id) == BrokerKind::Kafka
                && origin.cluster.as_ref().is_none_or(|own| own == name)
        };
        if let [(id, _)] = Vec::from_iter(clusters.iter().filter(is_meant))[..] {
            origin.cluster = Some(id.clone());
        }
    }
    // Senders reuse an id, such as an order's. It is stored, so what this computes must not change.
    if let Some(id) = letter.id.filter(|_| letter.incomplete.is_none()) {
        let [key, value] = [&letter.record.key, &letter.record.value]
            .map(|bytes| bytes.as_ref().map(|bytes| STANDARD.encode(bytes)));
        letter.id = Some(LetterId::from_text(
            &json!([id, letter.consumer, letter.processor.name, key, value]).to_string(),
        ));
    }
}
