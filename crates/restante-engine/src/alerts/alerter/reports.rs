//! The weekly reports. A delivery's id names its week, so instances queue each once.

use jiff::{SignedDuration, Timestamp};
use restante_ledger::{Query, Result};

use super::Alerter;
use crate::alerts::describe;
use crate::alerts::notification::Notification;
use crate::alerts::rule::DAY;
use crate::report::Report;

/// From the start of 1970 to a Monday at 08:00 UTC.
const DUE: SignedDuration = SignedDuration::from_hours(4 * 24 + 8);
const LISTED: usize = 5;

impl Alerter {
    pub(in crate::alerts) fn queue_reports(&self, now: Timestamp) -> Result<()> {
        let (alerts, end) = (&self.settings.alerts, last_due(now));
        let teams = alerts
            .teams
            .iter()
            .filter(|(_, team)| team.report)
            .map(|(name, team)| (Some(name), team.query.as_str(), &team.channels));
        for (team, query, channels) in teams.chain([(None, "", &alerts.general.report)]) {
            let mut report = None;
            for channel in channels
                .iter()
                .filter(|name| alerts.channels.get(*name).is_some_and(|channel| !channel.is_paging()))
            {
                let (ledger, id) = (
                    self.ledger()?,
                    format!(
                        "{:032x}",
                        xxhash_rust::xxh3::xxh3_128(format!("{end} {team:?} {channel}").as_bytes())
                    ),
                );
                if ledger.readings().watching_since()? > end || ledger.deliveries().has(&id)? {
                    continue;
                }
                let report = match &mut report {
                    Some(report) => report,
                    none => none.insert(Report::of(
                        ledger,
                        &self.settings.masks,
                        &Query::parse_at(query, now)?,
                        end - DAY * 7..end,
                    )?),
                };
                let title = format!(
                    "[report] The week{}: {} failed",
                    team.map(|team| format!(" of {team}")).unwrap_or_default(),
                    crate::words::count(report.failed, "letter")
                );
                let url = describe::link(&self.settings, "/report");
                ledger.deliveries().add(&[Notification::report(
                    id,
                    title,
                    report.lines(LISTED, now),
                    url,
                    now,
                )
                .to(channel)])?;
            }
        }
        Ok(())
    }
}

fn last_due(now: Timestamp) -> Timestamp {
    let week = (DAY * 7).as_secs();
    Timestamp::UNIX_EPOCH + DUE + SignedDuration::from_secs((now - DUE).as_second() / week * week)
}
