//! `[alerts]`, and how it goes together with the rules and channels.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use restante_formats::mask::Masks;
use restante_ledger::alerts::{Manner, Severity};
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use super::Channel;
use super::health::Fault;
use super::rule::{Condition, Event, Remind, Rule};
use super::team::{self, Team};
use crate::alerts::general::General;

/// The alert that a rule cannot be checked.
pub(super) const BROKEN_RULE: &str = "broken-rule";

#[derive(Clone, Debug)]
pub struct Alerts {
    pub(super) general: General,
    pub channels: BTreeMap<String, Channel>,
    /// The rules about letters, built-in ones first.
    pub rules: Vec<Rule>,
    pub teams: BTreeMap<String, Team>,
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            general: General::default(),
            channels: BTreeMap::new(),
            rules: Rule::defaults().into(),
            teams: BTreeMap::new(),
        }
    }
}

/// What becomes of a rule's findings.
#[derive(Clone, Debug)]
pub(super) struct Voice {
    pub(super) rule: String,
    pub(super) team: Option<String>,
    pub(super) severity: Severity,
    pub(super) manner: Manner,
}

/// A rule, as people see it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleInForce {
    pub name: String,
    #[serde(default)]
    pub team: Option<String>,
    pub query: String,
    /// When it fires, in words.
    pub when: String,
    pub severity: Severity,
    pub channels: Vec<String>,
}

impl Alerts {
    pub fn new(
        general: General,
        channels: BTreeMap<String, Channel>,
        own: Vec<Rule>,
        teams: BTreeMap<String, Team>,
    ) -> Result<Self, String> {
        let mut rules = Vec::from(Rule::defaults());
        let fixed = Vec::from_iter(Fault::VARIANTS.iter().map(Fault::to_string).chain([BROKEN_RULE.into()]));
        let built_in = Vec::from_iter(rules.iter().map(|rule| &rule.name).chain(&fixed).cloned());
        if let Some(name) = general.disable.iter().find(|name| !built_in.contains(name)) {
            return Err(format!(
                "[alerts] disables `{name}`; the built-in rules are {}",
                built_in.join(", ")
            ));
        }
        let named = own
            .iter()
            .filter_map(|rule| rule.channels.as_ref())
            .chain(&general.channels)
            .chain([&general.report])
            .chain(teams.values().map(|team| &team.channels));
        if let Some(name) = named.flatten().find(|name| !channels.contains_key(*name)) {
            return Err(format!("alerts are to go to `{name}`, but there is no [channel.{name}]"));
        }
        let mut names = BTreeSet::from_iter(&fixed);
        if let Some(rule) = own.iter().find(|rule| !names.insert(&rule.name)) {
            return Err(format!("two alerts are named `{}`; give one another name", rule.name));
        }
        if general.every.0.min(general.grace.0).as_millis() < 100 {
            return Err("under [alerts], every and grace must be at least 100ms".into());
        }
        rules.retain(|rule| !general.disable.contains(&rule.name) && !names.contains(&rule.name));
        rules.extend(own);
        let copies = Vec::from_iter(
            teams.keys().flat_map(|name| rules.iter().filter_map(|rule| team::copy(rule, name))),
        );
        // A rule with a copy's name takes its place.
        let copies =
            Vec::from_iter(copies.into_iter().filter(|copy| rules.iter().all(|rule| rule.name != copy.name)));
        rules.extend(copies);
        for rule in &mut rules {
            if let Some(name) = rule.team.clone() {
                teams
                    .get(&name)
                    .ok_or_else(|| {
                        format!("the alert `{}` is for a team, but there is no [team.{name}]", rule.name)
                    })?
                    .confine(rule);
            }
        }
        Ok(Self { general, channels, rules, teams })
    }

    /// Rules that have not been checked for this long have no instance.
    pub fn longest_silence(&self) -> SignedDuration {
        SignedDuration::from_mins(5).max(self.general.every.0 * 3)
    }

    fn voice(&self, rule: &str, severity: Severity, channels: Option<&Vec<String>>) -> Voice {
        let named = channels.or(self.general.channels.as_ref());
        let hears = |(name, channel): &(&String, &Channel)| {
            // A team's channel must not hear of other teams' letters.
            let is_common = || self.teams.values().all(|team| !team.channels.contains(name));
            severity >= channel.min_severity && named.map_or_else(is_common, |named| named.contains(name))
        };
        let channels = self.channels.iter().filter(hears).map(|(name, _)| name.clone()).collect();
        let paging = self
            .channels
            .iter()
            .filter(hears)
            .filter(|(_, channel)| channel.is_paging())
            .map(|(name, _)| name.clone())
            .collect();
        let Remind(remind) =
            if severity == Severity::Critical { self.general.remind_critical } else { self.general.remind };
        Voice {
            rule: rule.into(),
            team: None,
            severity,
            manner: Manner { channels, paging, remind, ..Manner::default() },
        }
    }

    pub(super) fn voice_of(&self, rule: &Rule) -> Voice {
        let mut voice = self.voice(&rule.name, rule.severity, rule.channels.as_ref());
        voice.team.clone_from(&rule.team);
        voice.manner.notice = matches!(rule.condition, Condition::On(Event::HaltedReplay));
        voice.manner.remind = rule.remind.map_or(voice.manner.remind, |remind| remind.0);
        voice
    }

    /// Nothing if that rule is turned off.
    pub(super) fn voice_of_fault(&self, fault: Fault) -> Option<Voice> {
        let mut voice = self.voice(&fault.to_string(), Severity::Critical, None);
        (voice.manner.health, voice.manner.notice) = (true, fault == Fault::CollectorOvertaken);
        self.unless_disabled(voice)
    }

    pub(super) fn voice_of_broken_rule(&self) -> Option<Voice> {
        self.unless_disabled(self.voice(BROKEN_RULE, Severity::Warning, None))
    }

    fn unless_disabled(&self, voice: Voice) -> Option<Voice> {
        (!self.general.disable.contains(&voice.rule)).then_some(voice)
    }

    pub fn in_force(&self) -> Vec<RuleInForce> {
        let letters = self.rules.iter().map(|rule| {
            let per = rule.per.map(|per| format!(", for each {per}")).unwrap_or_default();
            (self.voice_of(rule), rule.query.as_str(), format!("{}{per}", rule.condition))
        });
        let broken = self.voice_of_broken_rule().map(|voice| (voice, "", "a rule cannot be checked".into()));
        let faults = Fault::VARIANTS
            .iter()
            .filter_map(|fault| Some((self.voice_of_fault(*fault)?, "", fault.when(&self.general))));
        let shown = |(voice, query, when): (Voice, &str, String)| RuleInForce {
            name: voice.rule,
            team: voice.team,
            query: query.into(),
            when,
            severity: voice.severity,
            channels: voice.manner.channels.into_iter().collect(),
        };
        letters.chain(broken).chain(faults).map(shown).collect()
    }
}

/// All that alerting uses of the configuration.
#[derive(Clone, Debug)]
pub struct Settings {
    pub alerts: Alerts,
    pub masks: Masks,
    pub public_url: Option<String>,
}
