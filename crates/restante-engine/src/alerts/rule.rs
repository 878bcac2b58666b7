//! `[[alert]]`: a condition on the letters of a query.

use std::fmt;
use std::num::NonZeroU32;

use jiff::SignedDuration;
use restante_ledger::alerts::Severity;
use restante_ledger::{Query, parse_duration};
use serde::Deserialize;

use crate::alerts::words::span;
use crate::words::number;

const WITHIN: SignedDuration = SignedDuration::from_mins(15);
pub(super) const DAY: SignedDuration = SignedDuration::from_hours(24);
/// The fewest letters that make a spike.
const SPIKE_LETTERS: u64 = 50;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Rule {
    pub name: String,
    pub query: String,
    pub(super) team: Option<String>,
    pub(super) condition: Condition,
    pub(super) per: Option<Per>,
    pub(super) severity: Severity,
    pub(super) channels: Option<Vec<String>>,
    pub(super) remind: Option<Remind>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Backlog {
        above: u64,
    },
    Rate {
        above: Rate,
        within: SignedDuration,
    },
    Burst {
        letters: u64,
        within: SignedDuration,
    },
    InARow {
        letters: u32,
        within: SignedDuration,
    },
    Older {
        than: SignedDuration,
    },
    Spike {
        factor: f64,
        letters: u64,
        within: SignedDuration,
        baseline: SignedDuration,
    },
    On(Event),
    /// Open letters that failed before the ledger was made.
    Found,
    /// Open letters of more than a day that [`Self::Found`] does not cover.
    Stale,
}

#[derive(Clone, Copy, Debug, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Event {
    NewCause,
    RegressedCause,
    Parked,
    HaltedReplay,
    BlockedRule,
}

/// What a rule fires for, each apart.
#[derive(Clone, Copy, Debug, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Per {
    Cause,
    Consumer,
    Topic,
}

/// A length of time that can be added to any moment of our age.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Length(pub(super) SignedDuration);

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let length =
            SignedDuration::try_from(parse_duration(&text)?).ok().filter(|length| *length <= DAY * 3650);
        length.map(Self).ok_or_else(|| format!("`{text}` is more than ten years"))
    }
}

/// The time between reminders, or `never`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Remind(pub(super) Option<SignedDuration>);

impl TryFrom<String> for Remind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "never" {
            return Ok(Self(None));
        }
        match Length::try_from(text)? {
            Length(length) if length.as_mins() >= 1 => Ok(Self(Some(length))),
            _ => Err(r#"reminders are at least 1m apart; "never" turns them off"#.into()),
        }
    }
}

/// Written as `100/m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Rate {
    pub(super) letters: u32,
    pub(super) unit: char,
    pub(super) seconds: u32,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let rate = text.split_once('/').and_then(|(letters, unit)| {
            let (unit, seconds) =
                [('s', 1), ('m', 60), ('h', 3600)].into_iter().find(|known| unit.parse() == Ok(known.0))?;
            Some(Self { letters: letters.parse().ok()?, unit, seconds })
        });
        rate.ok_or_else(|| format!("`{text}` is not a rate such as 5/s, 100/m or 1000/h"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Option<String>,
    #[serde(default)]
    query: String,
    team: Option<String>,
    backlog_above: Option<u64>,
    rate_above: Option<Rate>,
    burst: Option<NonZeroU32>,
    in_a_row: Option<NonZeroU32>,
    older_than: Option<Length>,
    spike: Option<f64>,
    on: Option<Event>,
    within: Option<Length>,
    baseline: Option<Length>,
    at_least: Option<NonZeroU32>,
    per: Option<Per>,
    #[serde(default)]
    severity: Severity,
    channels: Option<Vec<String>>,
    remind: Option<Remind>,
}

impl Table {
    fn condition(&self) -> Result<Condition, &'static str> {
        let within = self.within.map_or(WITHIN, |within| within.0);
        let baseline = self.baseline.map_or(DAY, |baseline| baseline.0);
        let letters = self.at_least.map_or(SPIKE_LETTERS, |letters| letters.get().into());
        let given = [
            self.backlog_above.map(|above| Condition::Backlog { above }),
            self.rate_above.map(|above| Condition::Rate { above, within }),
            self.burst.map(|letters| Condition::Burst { letters: letters.get().into(), within }),
            self.in_a_row.map(|letters| Condition::InARow { letters: letters.get(), within }),
            self.older_than.map(|than| Condition::Older { than: than.0 }),
            self.spike.map(|factor| Condition::Spike { factor, letters, within, baseline }),
            self.on.map(Condition::On),
        ];
        let [condition] = Vec::from_iter(given.into_iter().flatten())[..] else {
            return Err(
                "an alert needs exactly one of backlog_above, rate_above, burst, in_a_row, older_than, spike and on",
            );
        };
        use Condition::{Backlog, Burst, Older, On, Rate, Spike};
        match condition {
            Backlog { .. } | Older { .. } | On(_) if self.within.is_some() => {
                Err("within goes with rate_above, burst, in_a_row or spike")
            }
            _ if within.as_secs() < 1 => Err("within must be at least 1s"),
            Spike { factor, .. } if !(factor > 1.0 && factor.is_finite()) => {
                Err("spike must be a number above 1")
            }
            Spike { .. } if baseline < within => Err("baseline must be at least as long as within"),
            _ if self.spike.is_none() && (self.baseline.is_some() || self.at_least.is_some()) => {
                Err("baseline and at_least go with spike")
            }
            Backlog { .. } | Rate { .. } | Burst { .. } | Older { .. } | On(Event::Parked) => Ok(condition),
            _ if self.per.is_some() => {
                Err(r#"per goes with backlog_above, rate_above, burst, older_than or on = "parked""#)
            }
            _ => Ok(condition),
        }
    }
}

impl TryFrom<Table> for Rule {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let query = Query::parse(&table.query).map_err(|error| error.to_string())?.text().to_owned();
        let condition = table.condition()?;
        let Table { name, team, per, severity, channels, remind, .. } = table;
        let name = name.unwrap_or_else(|| format!("{} {query}", condition.key()).trim().into());
        if name.trim().is_empty() {
            return Err("an alert's name cannot be empty".into());
        }
        Ok(Self { name, query, team, condition, per, severity, channels, remind })
    }
}

impl Rule {
    pub(super) fn defaults() -> [Self; 8] {
        let spike = Condition::Spike { factor: 5.0, letters: SPIKE_LETTERS, within: WITHIN, baseline: DAY };
        [
            ("first-backlog", Condition::Found),
            ("new-cause", Condition::On(Event::NewCause)),
            ("regressed-cause", Condition::On(Event::RegressedCause)),
            ("spike", spike),
            ("old-letters", Condition::Stale),
            ("parked", Condition::On(Event::Parked)),
            ("halted-replay", Condition::On(Event::HaltedReplay)),
            ("blocked-rule", Condition::On(Event::BlockedRule)),
        ]
        .map(|(name, condition)| Self {
            name: name.into(),
            query: String::new(),
            team: None,
            condition,
            per: None,
            severity: Severity::Warning,
            channels: None,
            remind: None,
        })
    }
}

impl Condition {
    /// Its key in the configuration. It leaves out the numbers, so that tuning a rule does not make a new alert.
    fn key(self) -> String {
        match self {
            Self::Backlog { .. } | Self::Found => "backlog_above".into(),
            Self::Rate { .. } => "rate_above".into(),
            Self::Burst { .. } => "burst".into(),
            Self::InARow { .. } => "in_a_row".into(),
            Self::Older { .. } | Self::Stale => "older_than".into(),
            Self::Spike { .. } => "spike".into(),
            Self::On(event) => event.to_string(),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Backlog { above } => write!(f, "more than {} letters are open", number(above)),
            Self::Rate { above, within } => {
                write!(f, "more than {}/{} fail, over {}", above.letters, above.unit, span(within))
            }
            Self::Burst { letters, within } => write!(f, "{} fail within {}", number(letters), span(within)),
            Self::InARow { letters, within } => write!(f, "{letters} in a row fail within {}", span(within)),
            Self::Older { than } => write!(f, "an open letter is older than {}", span(than)),
            Self::Stale => write!(f, "an open letter is older than {}", span(DAY)),
            Self::Spike { factor, letters, within, baseline } => write!(
                f,
                "a cause has {letters} letters in {}, and {factor} times its rate over {}",
                span(within),
                span(baseline)
            ),
            Self::Found => f.write_str("open letters are older than the ledger"),
            Self::On(Event::NewCause) => f.write_str("a cause is new"),
            Self::On(Event::RegressedCause) => f.write_str("a resolved cause is back"),
            Self::On(Event::Parked) => f.write_str("letters are parked"),
            Self::On(Event::HaltedReplay) => f.write_str("a replay has halted"),
            Self::On(Event::BlockedRule) => f.write_str("an automatic rule leaves letters open for a risk"),
        }
    }
}
