//! The rules about letters. Each asks the ledger for counts by cause, and judges those.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use restante_ledger::alerts::{Alert, AlertState, AlertStatus, KnownCauses, Seen};
use restante_ledger::{Blocked, Ledger, Result};

use super::finding::{Finding, Scope, total};
use super::rule::{Condition, DAY, Event, Per, Rule};
use super::settings::Voice;
use crate::alerts::words::{letters, span};
use crate::words::number;

/// A cause has no baseline before it is this old.
const SHORTEST_BASELINE: SignedDuration = SignedDuration::from_hours(1);

/// The ledger at one moment.
pub(super) struct Look<'a> {
    ledger: &'a Ledger,
    alert_state: &'a AlertState,
    known: KnownCauses,
    watching_since: Timestamp,
    now: Timestamp,
}

impl<'a> Look<'a> {
    pub(super) fn new(ledger: &'a Ledger, alert_state: &'a AlertState, now: Timestamp) -> Result<Self> {
        Ok(Self {
            ledger,
            alert_state,
            known: ledger.readings().known_causes()?,
            watching_since: ledger.readings().watching_since()?,
            now,
        })
    }

    pub(super) fn at(&self, rule: &Rule, voice: &Voice) -> Result<Vec<Finding>> {
        let all = Scope(rule.query.clone());
        let counted = |scope: Scope, say: &dyn Fn(u64) -> Option<String>| self.count(&scope, rule.per, say);
        let any = |scope: Scope, what: &str| {
            counted(scope, &|count| (count > 0).then(|| format!("{} {what}", letters(count))))
        };
        let older = |scope: Scope, than| {
            any(scope.open().until(self.now - than), &format!("open for more than {}", span(than)))
        };
        match rule.condition {
            Condition::Backlog { above } => counted(all.open(), &|count| {
                (count > above).then(|| format!("{} open, above {}", letters(count), number(above)))
            }),
            Condition::Rate { above, within } => counted(self.lately(&all, within), &|count| {
                let rate = count as f64 * f64::from(above.seconds) / within.as_secs_f64();
                let (limit, unit, time) = (above.letters, above.unit, span(within));
                (rate > limit.into())
                    .then(|| format!("Letters arrive at {rate:.1}/{unit} over {time}, above {limit}/{unit}"))
            }),
            Condition::Burst { letters: least, within } => counted(self.lately(&all, within), &|count| {
                (count >= least).then(|| format!("{} within {}", letters(count), span(within)))
            }),
            Condition::InARow { letters, within } => self.runs(&self.lately(&all, within), letters),
            Condition::Older { than } => older(all, than),
            Condition::Stale => older(all.since(self.watching_since), DAY),
            Condition::Found => {
                any(all.open().until(self.watching_since), "open from before this ledger began")
            }
            Condition::Spike { factor, letters, within, baseline } => {
                let mut spikes = self.spikes(&all, factor, letters, within, baseline)?;
                spikes.retain(|spike| {
                    self.is_on(rule, spike.subject.as_deref()) || !self.told(spike, voice, within)
                });
                Ok(spikes)
            }
            Condition::On(Event::Parked) => any(all.and("state:parked"), "parked, with no replay left"),
            Condition::On(Event::NewCause) => self.new_causes(rule, &all.open()),
            Condition::On(Event::RegressedCause) => self.regressions(&all.open()),
            Condition::On(Event::HaltedReplay) => self.halts(&all),
            Condition::On(Event::BlockedRule) => self.blocked_rules(&all),
        }
    }

    /// Whether the rule has an alert for this subject that has not ended.
    pub(super) fn is_on(&self, rule: &Rule, subject: Option<&str>) -> bool {
        let tracked = self.alert_state.alerts.get(&Alert::id_of(&rule.name, subject));
        tracked.is_some_and(|tracked| tracked.alert.status != AlertStatus::Resolved)
    }

    /// Whether the same channels have just had another alert for this cause.
    fn told(&self, finding: &Finding, voice: &Voice, within: SignedDuration) -> bool {
        self.alert_state.alerts.values().any(|other| {
            other.alert.subject == finding.subject
                && other.alert.status == AlertStatus::Firing
                && other.alert.started_at > self.now - within
                && other.alert.severity >= voice.severity
                && other.telling.manner.channels.is_superset(&voice.manner.channels)
        })
    }

    fn causes(&self, scope: &Scope) -> Result<Vec<Seen>> {
        self.ledger.readings().by_cause(&self.known, &scope.query(self.now)?)
    }

    /// It ends now, or a letter from a clock that is far ahead would count until then.
    fn lately(&self, scope: &Scope, within: SignedDuration) -> Scope {
        scope.since(self.now - within).until(self.now + SignedDuration::from_millis(1))
    }

    /// Asks `say` about the causes that are heard, and failing that, about all.
    fn judge(&self, scope: Scope, all: Vec<Seen>, say: &dyn Fn(u64) -> Option<String>) -> Option<Finding> {
        let heard = Vec::from_iter(all.iter().filter(|cause| !cause.is_muted(self.now)).cloned());
        let (summary, causes, muted) =
            match say(total(&heard)).filter(|_| !heard.is_empty() || all.is_empty()) {
                Some(summary) => (summary, heard, false),
                None => (say(total(&all))?, all, true),
            };
        Some(Finding { summary, muted, causes, letters: Some(scope), ..Finding::default() })
    }

    fn count(
        &self,
        scope: &Scope,
        per: Option<Per>,
        say: &dyn Fn(u64) -> Option<String>,
    ) -> Result<Vec<Finding>> {
        let causes = self.causes(scope)?;
        let Some(per) = per else { return Ok(Vec::from_iter(self.judge(scope.clone(), causes, say))) };
        let mut groups: BTreeMap<Option<String>, Vec<Seen>> = BTreeMap::new();
        for cause in causes {
            let key = match per {
                Per::Cause => Some(cause.share.id.clone()),
                Per::Consumer => Some(cause.share.consumer.clone()),
                Per::Topic => cause.share.topic.clone(),
            };
            groups.entry(key).or_default().push(cause);
        }
        let findings = groups.into_iter().filter_map(|(subject, causes)| {
            let finding = self.judge(scope.with(&per.to_string(), subject.as_deref()), causes, say)?;
            let summary = format!("{}, of {per} {}", finding.summary, subject.as_deref().unwrap_or("(none)"));
            Some(Finding { subject, summary, ..finding })
        });
        Ok(findings.collect())
    }

    fn of_cause(&self, scope: &Scope, cause: Seen, summary: String) -> Finding {
        let id = cause.share.id.clone();
        Finding {
            summary,
            muted: cause.is_muted(self.now),
            letters: Some(scope.and(format_args!("cause:{id}"))),
            page: Some(format!("/causes/{id}")),
            subject: Some(id),
            causes: vec![cause],
        }
    }

    /// A cause is news for a day. Its alert then lasts as long as it has open letters and is not resolved.
    fn new_causes(&self, rule: &Rule, open: &Scope) -> Result<Vec<Finding>> {
        let from = self.watching_since.max(self.now - DAY);
        let new = self.causes(open)?.into_iter().filter(|cause| {
            cause.resolved_at.is_none()
                && (cause.first_seen >= from && !cause.is_part || self.is_on(rule, Some(&cause.share.id)))
        });
        let found = |cause: Seen| {
            let summary =
                format!("New cause in {}: {} open", cause.share.consumer, letters(cause.share.letters));
            self.of_cause(open, cause, summary)
        };
        Ok(new.map(found).collect())
    }

    fn regressions(&self, open: &Scope) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for mut cause in self.causes(open)? {
            let Some(resolved_at) = cause.resolved_at.filter(|at| cause.last_seen > *at) else { continue };
            let since = open.since(resolved_at + SignedDuration::from_millis(1));
            let count = self
                .ledger
                .counts()
                .total(&since.and(format_args!("cause:{}", cause.share.id)).query(self.now)?)?;
            if count > 0 {
                cause.share.letters = count;
                let summary =
                    format!("A resolved cause is back in {}: {} open", cause.share.consumer, letters(count));
                findings.push(self.of_cause(&since, cause, summary));
            }
        }
        Ok(findings)
    }

    fn spikes(
        &self,
        all: &Scope,
        factor: f64,
        least: u64,
        within: SignedDuration,
        baseline: SignedDuration,
    ) -> Result<Vec<Finding>> {
        let start = self.now - within;
        // What failed before the ledger began is history, however recent.
        let lately = self.lately(all, within.min(self.now.duration_since(self.watching_since)));
        let mut busy = self.causes(&lately)?;
        busy.retain(|cause| cause.share.letters >= least);
        if busy.is_empty() {
            return Ok(Vec::new());
        }
        let before = self.causes(&all.since(start - baseline).until(start))?;
        let before: BTreeMap<_, _> =
            before.iter().map(|cause| (&cause.share.id, cause.share.letters)).collect();
        let risen = |cause: Seen| {
            let history = start.duration_since(cause.first_seen).min(baseline);
            let earlier = before.get(&cause.share.id).copied().unwrap_or(0);
            let usual = earlier as f64 * within.div_duration_f64(history);
            if history < SHORTEST_BASELINE.min(baseline) || (cause.share.letters as f64) < factor * usual {
                return None;
            }
            let (consumer, count, time) = (&cause.share.consumer, letters(cause.share.letters), span(within));
            let summary = format!("Sudden rise in {consumer}: {count} in {time}, where {usual:.1} is usual");
            Some(self.of_cause(&lately, cause, summary))
        };
        Ok(busy.into_iter().filter_map(risen).collect())
    }

    /// The longest run of each consumer and topic.
    fn runs(&self, scope: &Scope, length: u32) -> Result<Vec<Finding>> {
        let (causes, query) = (self.causes(scope)?, scope.query(self.now)?);
        if total(&causes) < length.into() {
            return Ok(Vec::new());
        }
        let heard = self.ledger.readings().runs(&query, length, Some(self.now))?;
        let any_muted = causes.iter().any(|cause| cause.is_muted(self.now));
        let unheard = if any_muted { self.ledger.readings().runs(&query, length, None)? } else { Vec::new() };
        let mut findings = BTreeMap::new();
        for (run, muted) in heard.iter().map(|run| (run, false)).chain(unheard.iter().map(|run| (run, true)))
        {
            let subject = format!("{} on {}", run.consumer, run.topic);
            if findings.contains_key(&subject) {
                continue;
            }
            let (partition, first) = (run.partition, run.first);
            let last = first.saturating_add_unsigned(run.length - 1);
            let stream = scope.with("consumer", Some(&run.consumer)).with("topic", Some(&run.topic));
            let its = stream.and(format_args!("partition:{partition} offset:{first}..{last}"));
            let finding = Finding {
                summary: format!("{} in a row from {subject}, partition {partition}", letters(run.length)),
                subject: Some(subject.clone()),
                muted,
                causes: self.causes(&its)?,
                letters: Some(its),
                page: None,
            };
            findings.insert(subject, finding);
        }
        Ok(findings.into_values().collect())
    }

    /// One finding for each rule and risk.
    fn blocked_rules(&self, all: &Scope) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for same in self
            .ledger
            .blocked_rules()
            .list(self.now)?
            .chunk_by(|a, b| (&a.rule, &a.risk) == (&b.rule, &b.risk))
        {
            let Blocked { rule, risk, example, .. } = &same[0];
            if self.causes(&all.with("id", Some(&example.to_string())))?.is_empty() {
                continue;
            }
            let count = letters(same.iter().map(|blocked| blocked.letters).sum());
            let summary =
                format!("The rule for `{rule}` leaves {count} open for the risk {risk}, such as {example}");
            let page = format!(
                "/replay?q={}",
                String::from_iter(url::form_urlencoded::byte_serialize(rule.as_bytes()))
            );
            findings.push(Finding {
                subject: Some(format!("{rule}: {risk}")),
                summary,
                page: Some(page),
                ..Finding::default()
            });
        }
        Ok(findings)
    }

    fn halts(&self, all: &Scope) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (id, reason) in self.ledger.readings().halts(self.now - DAY)? {
            let its = all.with("replay", Some(&id));
            let causes = self.causes(&its)?;
            if causes.is_empty() && !all.0.is_empty() {
                continue;
            }
            let summary =
                format!("Replay {id} halted: {}", reason.as_deref().unwrap_or("its letters came back"));
            let found = self.judge(its, causes, &|_| Some(summary.clone()));
            let page = Some(format!("/replays/{id}"));
            findings.extend(found.map(|found| Finding { subject: Some(id), page, ..found }));
        }
        Ok(findings)
    }
}
