//! Automatic rules. They make the same jobs as a person does, behind the same guards.

mod settings;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::State;
use restante_ledger::{Blocked, JobStatus, Ledger, Query, random_id};
use settings::RuleReplay;
pub use settings::{Rule, RuleAction};

use crate::replay::{Findings, Plan, Replayer, RiskDetail};
use crate::supervisor::{Next, Service};
use crate::{Result, Stop};

/// How long a rule rests after it could not act.
const REST: Duration = Duration::from_secs(60);
/// After this, a risk may have gone, as when another group is deleted.
const HELD_FOR: Duration = Duration::from_mins(10);

pub(crate) struct Rules<'a> {
    replayer: Replayer<'a>,
    ledger: &'a Ledger,
    rules: Vec<Active<'a>>,
    /// What the ledger was last told of blocked letters, and when.
    told: Option<(Vec<Blocked>, Instant)>,
}

struct Active<'a> {
    rule: &'a Rule,
    rests_until: Instant,
    /// By the number of replays that led to the letters.
    held: BTreeMap<i64, Held>,
}

/// The letters that a rule has left open for their risks. They are not previewed again with each new one.
struct Held {
    stored_before: Timestamp,
    letters: u64,
    blocked: Vec<Blocked>,
    until: Instant,
}

impl<'a> Service<'a> for Rules<'a> {
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>> {
        let (clock, began) = (self.ledger.clock(), Instant::now());
        for active in self.rules.iter_mut().filter(|active| active.rests_until <= clock.instant()) {
            if let Err(error) = active.apply(self.replayer, stop) {
                tracing::warn!("the rule for `{}` cannot act: {error}", active.rule.query);
                active.rests_until = clock.instant() + if error.may_pass() { REST / 6 } else { REST };
            }
        }
        let held = self.rules.iter().flat_map(|active| active.held.values());
        let blocked = Vec::from_iter(held.flat_map(|held| &held.blocked).cloned());
        let is_told = |(told, at): &(_, Instant)| {
            *told == blocked && (blocked.is_empty() || clock.instant() < *at + REST)
        };
        if !self.told.as_ref().is_some_and(is_told) {
            self.ledger.blocked_rules().replace(&blocked)?;
            self.told = Some((blocked, clock.instant()));
        }
        // On a large ledger, looking takes a small share of the time.
        Ok(Next::After((began.elapsed() * 10).clamp(Duration::from_secs(1), REST)))
    }
}

impl<'a> Rules<'a> {
    pub(crate) fn new(ledger: &'a Ledger, replayer: Replayer<'a>, rules: &'a [Rule]) -> Self {
        let active = |rule| Active { rule, rests_until: ledger.clock().instant(), held: BTreeMap::new() };
        Self { replayer, ledger, rules: rules.iter().map(active).collect(), told: None }
    }
}

impl Active<'_> {
    fn apply(&mut self, replayer: Replayer<'_>, stop: &Stop) -> Result<()> {
        let (ledger, actor) = (replayer.ledger, format!("rule `{}`", self.rule.query));
        let letters = Query::parse(&self.rule.query)?.in_states(&[State::Open]).for_rules();
        if ledger.counts().total(&letters)? == 0 {
            self.held.clear();
            return Ok(());
        }
        ledger.inspection().check_negated_paths(&letters)?;
        match &self.rule.action {
            RuleAction::Discard(reason) => Ok(ledger.triage().discard(&letters, &actor, reason).map(drop)?),
            RuleAction::Replay(rule) => self.replay(replayer, &letters, rule, &actor, stop),
        }
    }

    fn replay(
        &mut self,
        replayer: Replayer<'_>,
        letters: &Query,
        rule: &RuleReplay,
        actor: &str,
        stop: &Stop,
    ) -> Result<()> {
        let (ledger, clock) = (replayer.ledger, replayer.ledger.clock());
        let spent = letters.clone().with_replays(rule.after.len() as i64..i64::MAX);
        if ledger.counts().total(&spent)? > 0 {
            ledger.triage().park(&spent, actor, "the rule has no replay left for it")?;
        }
        let last = ledger.replays().list(Some(actor), Some(1))?.pop();
        // One job at a time. A paused one waits for outcomes, and goes on when they have come.
        if let Some(job) = last.as_ref().filter(|job| !job.status.has_ended()) {
            if job.status == JobStatus::Paused && job.note.is_some() && job.awaited() == 0 {
                self.rests_until = clock.instant() + REST;
                ledger.replays().set_status(&job.id, JobStatus::Running, actor, None)?;
            }
            return Ok(());
        }
        for (replays, wait) in (0..).zip(&rule.after) {
            let since = clock.now().saturating_sub(wait.0).unwrap_or(Timestamp::MIN);
            // A job that was stopped is not begun again at once.
            if last
                .as_ref()
                .is_some_and(|job| job.status != JobStatus::Done && job.ended_at.is_none_or(|at| at > since))
            {
                continue;
            }
            let of_step = letters.clone().with_replays(replays..replays + 1).never_refused();
            if let Some(held) = self.held.get(&replays)
                && (held.until <= clock.instant()
                    || ledger.counts().total(&of_step.clone().stored_before(held.stored_before))?
                        != held.letters)
            {
                self.held.remove(&replays);
            }
            let due = of_step
                .stored_since(self.held.get(&replays).map_or(Timestamp::MIN, |held| held.stored_before))
                .stored_before(since);
            if ledger.counts().total(&due)? == 0 {
                continue;
            }
            let preview =
                replayer
                    .preview(due, rule.plan(replayer.settings), &random_id(), &mut |_, _| !stop.is_set())?;
            self.hold(replays, since, &preview.found, &preview.plan, clock.instant());
            if let Some(lease) = replayer.start(&preview, actor, None)? {
                // `serve` takes it up like any other job that has no process.
                return Ok(ledger.replays().surrender(&lease)?);
            }
        }
        Ok(())
    }

    fn hold(&mut self, replays: i64, stored_before: Timestamp, found: &Findings, plan: &Plan, now: Instant) {
        if found.skipped == 0 && !self.held.contains_key(&replays) {
            return;
        }
        let held = self.held.entry(replays).or_insert(Held {
            stored_before,
            letters: 0,
            blocked: Vec::new(),
            until: now + HELD_FOR,
        });
        (held.stored_before, held.letters) = (stored_before, held.letters + found.skipped);
        for &RiskDetail { risk, letters, example, .. } in
            found.risk_details.iter().filter(|detail| plan.skip.contains(&detail.risk))
        {
            match held.blocked.iter_mut().find(|blocked| blocked.risk == risk.to_string()) {
                Some(blocked) => blocked.letters += letters,
                None => held.blocked.push(Blocked {
                    rule: self.rule.query.clone(),
                    risk: risk.to_string(),
                    letters,
                    example,
                }),
            }
        }
    }
}
