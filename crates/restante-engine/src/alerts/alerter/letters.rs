//! One round of the rules about letters.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use restante_core::lock;
use restante_ledger::alerts::{Alert, Tracked};
use restante_ledger::{Ledger, Result};

use super::Alerter;
use crate::alerts::alert_state::{self, End};
use crate::alerts::finding::{Finding, total};
use crate::alerts::look::Look;
use crate::alerts::rule::{Condition, Rule};
use crate::alerts::{describe, ending};

/// A rule has at most this many alerts, and one for the rest.
const SUBJECTS: usize = 100;
/// Labels are counted anew for this many alerts in a round.
const SAMPLES: usize = 20;
/// So many causes are explained in a round, and again when their letters have doubled.
const EXPLANATIONS: usize = 3;
/// How long the summary of a first backlog waits for that backlog to be read.
const LONGEST_GATHERING: SignedDuration = SignedDuration::from_mins(5);
/// An alert whose rule this instance lacks may be another's, until it has not been found for this long.
const ORPHANED: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Gathering {
    letters: u64,
    since: Timestamp,
}

impl Alerter {
    /// With `patient`, another round will follow.
    pub(in crate::alerts) fn check_letters(&self, now: Timestamp, patient: bool) -> Result<()> {
        let (ledger, alerts) = (self.ledger()?, &self.settings.alerts);
        let before = ledger.alerts().state()?;
        let look = Look::new(ledger, &before, now)?;
        let (mut found, mut broken) = (Vec::new(), BTreeSet::new());
        for rule in &alerts.rules {
            let voice = alerts.voice_of(rule);
            match look.at(rule, &voice) {
                Ok(findings) if patient && self.is_gathering(&look, rule, &findings, now) => {}
                Ok(findings) => {
                    found.extend(
                        limit(&look, rule, findings).into_iter().map(|finding| (voice.clone(), finding)),
                    );
                }
                Err(error) if error.is_unavailable() => return Err(error),
                Err(error) => {
                    broken.insert(describe::masked(&self.settings, &rule.name));
                    let summary = format!("The alert `{}` cannot be checked: {error}", rule.name);
                    let finding = Finding { subject: Some(rule.name.clone()), summary, ..Finding::default() };
                    found.extend(alerts.voice_of_broken_rule().map(|voice| (voice, finding)));
                }
            }
        }

        let earlier = |alert: &Alert| before.alerts.get(&alert.id).map(|earlier| &earlier.alert);
        let described = found
            .iter()
            .map(|(voice, finding)| (describe::alert(&self.settings, voice, finding, now), finding));
        let mut described = Vec::from_iter(described);
        described.sort_by_key(|(Tracked { alert, .. }, _)| {
            (
                earlier(alert).is_some_and(|earlier| earlier.resolved_at.is_none()),
                Reverse((alert.severity, alert.letters)),
            )
        });
        let (mut samples, mut explanations) = (0..SAMPLES, 0..EXPLANATIONS);
        for (Tracked { alert, telling }, finding) in &mut described {
            let earlier = before.alerts.get(&alert.id).filter(|earlier| earlier.alert.resolved_at.is_none());
            let cause = |alert: &Alert| alert.causes.first().map(|cause| cause.id.clone());
            alert.labels = earlier.map(|earlier| earlier.alert.labels.clone()).unwrap_or_default();
            if let Some(earlier) = earlier.filter(|earlier| cause(&earlier.alert) == cause(alert)) {
                (alert.finding, telling.sampled) = (earlier.alert.finding.clone(), earlier.telling.sampled);
                alert.example.clone_from(&earlier.alert.example);
            }
            let has_changed = earlier.is_none_or(|earlier| earlier.alert.letters != alert.letters);
            if (has_changed || telling.sampled.is_none()) && samples.next().is_some() {
                // An alert without labels is better than none.
                alert.labels = describe::labels(ledger, &self.settings, finding, now).unwrap_or_default();
                alert.example = describe::example(ledger, &self.settings, finding, now).unwrap_or_default();
            }
            let letters = alert.letters.unwrap_or_default();
            if let Some(cause) =
                cause(alert).filter(|_| telling.sampled.is_none_or(|sampled| letters > sampled * 2))
                && explanations.next().is_some()
            {
                let within = alert
                    .team
                    .as_ref()
                    .and_then(|team| alerts.teams.get(team))
                    .map_or("", |team| &team.query);
                let line = self.watched()?.finding(&cause, within);
                (alert.finding, telling.sampled) =
                    (line.map(|line| describe::masked(&self.settings, &line)), Some(letters));
            }
        }

        let unseen = before.alerts.values().map(|tracked| &tracked.alert).filter(|alert| {
            alert.resolved_at.is_none() && described.iter().all(|(found, _)| found.alert.id != alert.id)
        });
        let endings = self.endings(ledger, unseen, now);
        let known = alerts.in_force().into_iter().map(|rule| describe::masked(&self.settings, &rule.name));
        let (known, merged) = (BTreeSet::from_iter(known), ledger.causes().merged()?);
        ledger.alerts().change_state(now, |alert_state, loads| {
            described.into_iter().for_each(|(tracked, _)| alert_state::see(alert_state, tracked));
            alert_state::end_unseen(alert_state, now, |Tracked { alert, telling }| {
                if telling.manner.health || broken.contains(&alert.rule) {
                    End::Never
                } else if alert.subject.as_ref().is_some_and(|subject| merged.contains_key(subject)) {
                    // Its letters go on in another cause's alert, so nothing has ended.
                    End::Drop(SignedDuration::ZERO)
                } else if known.contains(&alert.rule) {
                    End::Resolve(alerts.general.resolve_after.0)
                } else {
                    End::Drop(ORPHANED)
                }
            });
            for (id, (ending, open)) in endings {
                let alert = alert_state.alerts.get_mut(&id).map(|tracked| &mut tracked.alert);
                if let Some(alert) = alert.filter(|alert| alert.resolved_at == Some(now)) {
                    (alert.ending, alert.still_open) = (Some(ending), Some(open));
                }
            }
            alert_state.checked_at = alert_state.checked_at.max(Some(now));
            alert_state::tell(alert_state, &self.settings, &loads, now)
        })?;
        Ok(())
    }

    /// Of those that may end now, by id.
    fn endings<'a>(
        &self,
        ledger: &Ledger,
        unseen: impl Iterator<Item = &'a Alert>,
        now: Timestamp,
    ) -> Vec<(String, (String, u64))> {
        let (settings, alerts) = (&self.settings, &self.settings.alerts);
        let due = unseen.filter(|alert| now.duration_since(alert.seen_at) >= alerts.general.resolve_after.0);
        let ending = |alert: &Alert| {
            let rule =
                alerts.rules.iter().find(|rule| describe::masked(settings, &rule.name) == alert.rule)?;
            // A rule whose query no longer works does not end its alerts.
            let (ending, open) = ending::of(ledger, rule, alert, now).ok()??;
            Some((alert.id.clone(), (describe::masked(settings, &ending), open)))
        };
        due.filter_map(ending).collect()
    }

    /// Whether this is a first backlog that has grown since the last round.
    fn is_gathering(&self, look: &Look<'_>, rule: &Rule, findings: &[Finding], now: Timestamp) -> bool {
        let (Condition::Found, [finding]) = (rule.condition, findings) else { return false };
        let (letters, mut gathering) = (total(&finding.causes), lock(&self.gathering));
        if look.is_on(rule, None) {
            gathering.remove(&rule.name);
            return false;
        }
        let gathering = gathering.entry(rule.name.clone()).or_insert(Gathering { letters: 0, since: now });
        std::mem::replace(&mut gathering.letters, letters) < letters
            && now.duration_since(gathering.since) < LONGEST_GATHERING
    }
}

/// Keeps the alerts that are on and then the largest, and makes one of the rest.
fn limit(look: &Look<'_>, rule: &Rule, mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() <= SUBJECTS {
        return findings;
    }
    findings.sort_by_cached_key(|finding| {
        (!look.is_on(rule, finding.subject.as_deref()), finding.muted, Reverse(total(&finding.causes)))
    });
    let rest = findings.split_off(SUBJECTS);
    findings.push(Finding {
        subject: Some("(the rest)".into()),
        summary: format!("{} more are found by {} than are listed", rest.len(), rule.name),
        muted: rest.iter().all(|finding| finding.muted),
        causes: rest
            .into_iter()
            .filter(|finding| !finding.muted)
            .flat_map(|finding| finding.causes)
            .collect(),
        letters: None,
        page: Some("/".into()),
    });
    findings
}
