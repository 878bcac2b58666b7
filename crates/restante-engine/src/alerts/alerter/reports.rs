//! The weekly reports. A delivery's id names its week, so instances queue each once.

use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use restante_ledger::{Query, Result, zone};

use super::Alerter;
use crate::alerts::describe;
use crate::alerts::notification::Notification;
use crate::report::Report;

const LISTED: usize = 5;

impl Alerter {
    pub(in crate::alerts) fn queue_reports(&self, now: Timestamp) -> Result<()> {
        let (alerts, Some(Range { start, end })) = (&self.settings.alerts, last_week(now, &zone::get()))
        else {
            return Ok(());
        };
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
                        start..end,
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

/// The week up to the last Monday at 08:00.
fn last_week(now: Timestamp, zone: &TimeZone) -> Option<Range<Timestamp>> {
    let today = zone.to_datetime(now).date();
    let monday = |weeks_ago: i64| {
        let date =
            today.checked_sub((i64::from(today.weekday().to_monday_zero_offset()) + 7 * weeks_ago).days());
        zone.to_timestamp(date.ok()?.at(8, 0, 0, 0)).ok()
    };
    let last = i64::from(monday(0)? > now);
    Some(monday(last + 1)?..monday(last)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_ends_on_monday_morning_in_the_zone() {
        let week = |now: &str| {
            format!("{:?}", last_week(now.parse().unwrap(), &zone::named("Europe/Berlin").unwrap()).unwrap())
        };
        assert_eq!(week("2026-03-30T05:59:00Z"), "2026-03-16T07:00:00Z..2026-03-23T07:00:00Z");
        assert_eq!(week("2026-03-30T06:00:00Z"), "2026-03-23T07:00:00Z..2026-03-30T06:00:00Z");
    }
}
