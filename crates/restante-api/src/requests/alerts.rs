//! Alerts, their rules and their deliveries. A team sees its own, and a confined token none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use restante_engine::Result;
use restante_engine::alerts::{Notified, RuleInForce, Trial};
use restante_ledger::alerts::{Alert, AlertStatus, Delivery};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Page, Request, Role, Route, page_size};
use crate::words;

/// Nothing for a caller who sees all.
fn alerted_teams<'a>(api: &'a Api<'_>) -> Result<Option<&'a [String]>> {
    if api.caller.teams.is_empty() {
        api.refuse_confined().map(|()| None)
    } else {
        Ok(Some(&api.caller.teams))
    }
}

pub(super) fn sees_channel(api: &Api<'_>, channel: &String) -> bool {
    let teams = &api.engine.settings.alerts.teams;
    api.caller.query.is_none()
        || api
            .caller
            .teams
            .iter()
            .filter_map(|name| teams.get(name))
            .any(|team| team.channels.contains(channel))
}

/// The newest first.
fn visible_deliveries(api: &Api<'_>, after: Option<&str>) -> Result<Vec<Delivery>> {
    let mut deliveries = api.engine.ledger.deliveries().list(after, u64::MAX)?;
    deliveries.retain(|delivery| sees_channel(api, &delivery.channel));
    Ok(deliveries)
}

fn is_among(team: Option<&String>, teams: &[String]) -> bool {
    team.is_some_and(|team| teams.contains(team))
}

/// Lists the alerts that have not ended.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListAlerts {
    /// Add those that ended in the last 7 days.
    pub all: bool,
}

/// The alerts, and whether they can be relied on.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AlertList {
    /// Firing ones first, and among those the most severe and the newest.
    pub items: Vec<Alert>,
    /// By alert id: whether each of its channels has heard of it.
    #[serde(default)]
    pub notified: BTreeMap<String, Vec<Notified>>,
    /// When an instance last checked the rules.
    pub checked_at: Option<Timestamp>,
    /// The kind of each channel, by name.
    pub channels: BTreeMap<String, String>,
    /// Why someone might not hear of an alert.
    pub warnings: Vec<String>,
}

impl Request for ListAlerts {
    type Reply = AlertList;
    const ROUTE: Route = Route::get("/alerts", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<AlertList> {
        let teams = alerted_teams(api)?;
        let (ledger, settings) = (&api.engine.ledger, &api.engine.settings.alerts);
        ledger.alerts().apply_masks()?;
        let alert_state = ledger.alerts().state()?;
        let mut items = Vec::from_iter(alert_state.alerts.values().map(|tracked| tracked.alert.clone()));
        items.retain(|alert| self.all || alert.status != AlertStatus::Resolved);
        items.retain(|alert| {
            teams.map_or(!alert.is_teams_copy(), |teams| is_among(alert.team.as_ref(), teams))
        });
        items.sort_by_key(|alert| {
            (alert.status, Reverse((alert.resolved_at, alert.severity, alert.started_at)))
        });

        let mut warnings = Vec::new();
        if alert_state
            .checked_at
            .is_none_or(|at| Timestamp::now().duration_since(at) > settings.longest_silence())
        {
            let when = alert_state.checked_at.map(|at| format!("were last checked at {}", words::time(at)));
            let when = when.unwrap_or_else(|| "have never been checked".into());
            warnings
                .push(format!("The rules {when}; `restante serve` or `restante alerts check` does that."));
        }
        let deliveries = visible_deliveries(api, None)?;
        // An instance with another configuration may have some.
        if !settings.channels.keys().any(|name| sees_channel(api, name)) && deliveries.is_empty() {
            warnings
                .push("No channel is configured, so nobody is notified; add a [channel.NAME] table.".into());
        }
        let mut seen = BTreeSet::new();
        for latest in
            deliveries.iter().filter(|delivery| delivery.attempts > 0 && seen.insert(&delivery.channel))
        {
            let failing = |error| format!("The latest delivery to {} failed: {error}", latest.channel);
            warnings.extend(latest.error.as_ref().map(failing));
        }
        let channels = settings
            .channels
            .iter()
            .filter(|(name, _)| sees_channel(api, name))
            .map(|(name, channel)| (name.clone(), channel.kind().into()));
        let notified = items.iter().filter_map(|alert| {
            let mut notified = Notified::of(alert_state.alerts.get(&alert.id)?, &deliveries);
            notified.retain(|one| sees_channel(api, &one.channel));
            Some((alert.id.clone(), notified))
        });
        Ok(AlertList {
            notified: notified.collect(),
            items,
            checked_at: alert_state.checked_at,
            channels: channels.collect(),
            warnings,
        })
    }
}

/// Lists the notifications of the last 7 days and how their delivery went, the newest first.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListDeliveries {
    pub cursor: Option<String>,
    /// From 1 to 1,000; 50 by default.
    pub limit: Option<usize>,
}

impl Request for ListDeliveries {
    type Reply = Page<Delivery>;
    const ROUTE: Route = Route::get("/alerts/deliveries", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        alerted_teams(api)?;
        api.engine.ledger.alerts().apply_masks()?;
        let limit = page_size(self.limit)?;
        let mut deliveries = visible_deliveries(api, self.cursor.as_deref())?;
        deliveries.truncate(limit + 1);
        Ok(Page::of(deliveries, limit, |delivery| delivery.id.clone()))
    }
}

/// Lists the alert rules in force, built-in ones too.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAlertRules {}

impl Request for ListAlertRules {
    type Reply = Page<RuleInForce>;
    const ROUTE: Route = Route::get("/alerts/rules", Role::Viewer);

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        let (teams, mut items) = (alerted_teams(api)?, api.engine.settings.alerts.in_force());
        items.retain(|rule| teams.is_none_or(|teams| is_among(rule.team.as_ref(), teams)));
        for rule in &mut items {
            api.mask_text(&mut rule.name);
            api.mask_text(&mut rule.query);
        }
        Ok(Page { items, next: None })
    }
}

/// Sends a test message, and tells how each channel took it.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestChannels {
    /// Only this one.
    pub channel: Option<String>,
}

impl Request for TestChannels {
    type Reply = Page<Trial>;
    const ROUTE: Route = Route::post("/alerts/test", Role::Operator);
    const IS_LONG: bool = true;

    fn answer(self, api: &Api<'_>) -> Result<Self::Reply> {
        alerted_teams(api)?;
        let mut settings = api.engine.settings.for_alerts();
        settings.alerts.channels.retain(|name, _| sees_channel(api, name));
        Ok(Page { items: Trial::run(&settings, self.channel.as_deref())?, next: None })
    }
}
