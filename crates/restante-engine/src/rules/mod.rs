//! Automatic rules. They make the same jobs as a person does, behind the same guards.

mod settings;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::State;
use restante_ledger::{JobStatus, Ledger, Query};
use settings::RuleReplay;
pub use settings::{Rule, RuleAction};

use crate::replay::{Plan, Replayer};
use crate::supervisor::{Next, Service};
use crate::{Error, Result, Stop};

/// How long a rule rests after it could not act.
const REST: Duration = Duration::from_secs(60);

pub(crate) struct Rules<'a> {
    replayer: Replayer<'a>,
    ledger: &'a Ledger,
    /// Each with the time until which it rests.
    rules: Vec<(&'a Rule, Instant)>,
}

impl<'a> Service<'a> for Rules<'a> {
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        let (clock, began) = (self.ledger.clock(), Instant::now());
        for index in 0..self.rules.len() {
            let (rule, rests_until) = self.rules[index];
            if rests_until <= clock.instant()
                && let Err(error) = self.apply_rule(rule)
            {
                tracing::warn!("the rule for `{}` cannot act: {error}", rule.query);
                self.rules[index].1 = clock.instant() + if error.may_pass() { REST / 6 } else { REST };
            }
        }
        // On a large ledger, looking takes a small share of the time.
        Ok(Next::After((began.elapsed() * 10).clamp(Duration::from_secs(1), REST)))
    }
}

impl<'a> Rules<'a> {
    pub(crate) fn new(ledger: &'a Ledger, replayer: Replayer<'a>, rules: &'a [Rule]) -> Self {
        Self { replayer, ledger, rules: rules.iter().map(|rule| (rule, ledger.clock().instant())).collect() }
    }

    fn apply_rule(&self, rule: &Rule) -> Result<()> {
        let actor = format!("rule `{}`", rule.query);
        let letters = Query::parse(&rule.query)?.in_states(&[State::Open]).for_rules();
        if self.ledger.counts().total(&letters)? == 0 {
            return Ok(());
        }
        match &rule.action {
            RuleAction::Discard(reason) => {
                Ok(self.ledger.triage().discard(&letters, &actor, reason).map(drop)?)
            }
            RuleAction::Replay(replay) => self.replay_by_rule(letters, replay, &actor),
        }
    }

    fn replay_by_rule(&self, letters: Query, rule: &RuleReplay, actor: &str) -> Result<()> {
        let spent = letters.clone().with_replays(rule.after.len() as i64..i64::MAX);
        if self.ledger.counts().total(&spent)? > 0 {
            self.ledger.triage().park(&spent, actor, "the rule has no replay left for it")?;
        }
        let last = self.ledger.replays().list(Some(actor), Some(1))?.pop();
        for (replays, wait) in (0..).zip(&rule.after) {
            let since = self.ledger.clock().now().saturating_sub(wait.0).unwrap_or(Timestamp::MIN);
            // One job at a time, and a job that was stopped is not begun again at once.
            if last
                .as_ref()
                .is_some_and(|job| job.status != JobStatus::Done && job.ended_at.is_none_or(|at| at > since))
            {
                continue;
            }
            let due = letters.clone().with_replays(replays..replays + 1).stored_before(since).never_refused();
            if self.ledger.counts().total(&due)? == 0 {
                continue;
            }
            let plan = Plan {
                from_origin: rule.from_origin,
                rate: rule.rate,
                traced_only: true,
                ..Plan::new(self.replayer.settings)
            };
            let preview = self.replayer.preview(due, plan)?;
            if let Some(risk) = preview.unaccepted(&rule.accept).first() {
                return Err(Error::Failed(format!(
                    "{}; add \"{risk}\" to its accept list",
                    preview.risks[risk]
                )));
            }
            if let Some(lease) = self.replayer.start(&preview, actor, None)? {
                // `serve` takes it up like any other job that has no process.
                return Ok(self.ledger.replays().surrender(&lease)?);
            }
        }
        Ok(())
    }
}
