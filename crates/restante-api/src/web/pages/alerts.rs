use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::alerts::{DeliveryState, Notified, RuleInForce, Trial};
use restante_ledger::alerts::{Alert, AlertStatus, Delivery, DeliveryStatus};

use super::parts::{self, Tone, ago, badge, letters_link, line, number, toned};
use super::table::Column::{Long, Number, Plain, Short};
use super::table::{Row, table};
use super::view::{Answer, Section};
use crate::requests::{
    AlertList, Api, ListAlertRules, ListAlerts, ListDeliveries, Role, TestChannels, offers,
};
use crate::words;

const ENDED: usize = 10;
const DELIVERIES: usize = 10;

/// The cursor is that of the deliveries.
pub(super) fn page(api: &Api<'_>, request: ListDeliveries) -> Result<Answer> {
    show(api, request.cursor, &[])
}

pub(super) fn test(api: &Api<'_>, request: TestChannels) -> Result<Answer> {
    show(api, None, &api.ask(request)?.items)
}

fn show(api: &Api<'_>, cursor: Option<String>, trials: &[Trial]) -> Result<Answer> {
    let list = api.ask(ListAlerts { all: true })?;
    let sent = api.ask(ListDeliveries { cursor, limit: Some(DELIVERIES) })?;
    let (current, ended) =
        list.items.split_at(list.items.partition_point(|alert| alert.resolved_at.is_none()));
    let content = html! {
        h1 { "Alerts" }
        @for trial in trials {
            @if let Some(error) = &trial.error { (parts::mistake(&format!("The test of {} failed: {error}", trial.channel))) }
            @else { p.notice.good role="status" { "The channel " (line(&trial.channel, 100)) " took a test message." } }
        }
        @for warning in &list.warnings { p.notice.warning { (line(warning, 600)) } }
        section.card.flush {
            header { h2 { "Now" } @if let Some(time) = list.checked_at { span.small { "Checked " (ago(time)) } } }
            @if current.is_empty() { p.empty { "No alert is firing." } } @else { (alerts(api, &list, "List of alerts", current)) }
        }
        @if !ended.is_empty() {
            section.card.flush {
                header { h2 { "Ended lately" } @if ended.len() > ENDED { span.small { "the latest " (ENDED) " of " (ended.len()) } } }
                (alerts(api, &list, "List of ended alerts", &ended[..ended.len().min(ENDED)]))
            }
        }
        @if !sent.items.is_empty() {
            section.card.flush #notifications { header { h2 { "Notifications" } } (deliveries(&sent.items)) }
            (parts::next_page("alerts", &[], sent.next.as_ref()))
        }
        @if !list.channels.is_empty() { section.card.flush { header { h2 { "Channels" } } (channels(api, &list)) } }
        section.card.flush { header { h2 { "Rules" } } (rules(&api.ask(ListAlertRules {})?.items)) }
    };
    // A refresh would take a test's result away.
    Ok(Section::Alerts.show("Alerts", content).live(trials.is_empty().then_some(5)))
}

/// The alert's own page, or its letters for one who may not use that.
fn address(api: &Api<'_>, alert: &Alert) -> String {
    match (alert.page.strip_prefix("/replay?"), alert.page.strip_prefix("/replays/")) {
        (Some(query), _) if !api.caller.has(Role::Operator) => format!("letters?{query}"),
        (_, Some(id)) if !offers::sees_replay(api, id) => letters_link(&format!("replay:{id}")),
        _ => format!(".{}", alert.page),
    }
}

fn alerts(api: &Api<'_>, list: &AlertList, name: &str, alerts: &[Alert]) -> Markup {
    let row = |alert: &Alert| {
        let title = html! {
            a.row href=(address(api, alert)) { b { (line(&words::end_of(alert).unwrap_or_else(|| alert.summary.clone()), 400)) } }
            @if let Some(cause) = alert.causes.first() {
                div.small {
                    (parts::error(cause.r#type.as_deref(), alert.example.as_ref().or(cause.message.as_ref()).map_or("(various messages)", String::as_str)))
                    @if alert.cause_count > 1 { ", and " (words::count(alert.cause_count - 1, "more cause")) }
                }
            }
            @if let Some(finding) = alert.finding_in_words() { div.small { (line(&finding, 600)) } }
            @if !alert.labels.is_empty() { div.small { "On its newest letters: " span.mono { (line(&alert.labels_in_words(), 800)) } } }
            (notified(alert, list.notified.get(&alert.id).map_or(&[], Vec::as_slice)))
        };
        let is_over = alert.status != AlertStatus::Firing;
        let severity = if is_over { toned(Tone::Neutral, alert.severity) } else { badge(alert.severity) };
        Row {
            is_over,
            ..[
                title,
                severity,
                html! { (line(&alert.rule, 100)) },
                ago(alert.resolved_at.unwrap_or(alert.started_at)),
            ]
            .into()
        }
    };
    let time = if alerts.iter().all(|alert| alert.resolved_at.is_some()) { "Ended" } else { "Began" };
    table(name, &[Long("Alert"), Plain("Severity"), Short("Rule"), Number(time)], alerts.iter().map(row))
}

fn notified(alert: &Alert, notified: &[Notified]) -> Markup {
    html! {
        @if alert.status == AlertStatus::Muted { div.small.told { (toned(Tone::Neutral, "muted")) " Nobody is notified while its causes are muted." } }
        @else if alert.status == AlertStatus::Firing && notified.is_empty() { div.small.told { (toned(Tone::Warning, "not sent")) " No channel takes this alert." } }
        @for Notified { channel, state, at, reason } in notified {
            @let tone = match state {
                DeliveryState::Delivered if reason.is_none() => Tone::Good,
                DeliveryState::Sending if reason.is_none() => Tone::Info,
                DeliveryState::Failed => Tone::Bad,
                _ => Tone::Warning,
            };
            div.small.told {
                (toned(tone, state)) " " (line(channel, 60))
                @if let Some(time) = at { ", " (ago(*time)) }
                @if let Some(reason) = reason { ": " (line(reason, 400)) }
            }
        }
    }
}

fn deliveries(deliveries: &[Delivery]) -> Markup {
    let row = |delivery: &Delivery| {
        let title = html! {
            (line(&delivery.title, 300))
            @if let Some(error) = &delivery.error { div.small.bad { (line(error, 400)) } }
            @if let Some(time) = delivery.next_at.filter(|_| delivery.status == DeliveryStatus::Pending) {
                div.small { "Next attempt at " (words::time(time)) }
            }
        };
        let is_partial = delivery.status == DeliveryStatus::Sent && delivery.error.is_some();
        let status = if is_partial { toned(Tone::Warning, "sent to some") } else { badge(delivery.status) };
        [
            title,
            html! { (line(&delivery.channel, 60)) },
            status,
            number(delivery.attempts.into()),
            ago(delivery.created_at),
        ]
    };
    table(
        "List of notifications",
        &[Long("Message"), Short("Channel"), Plain("Status"), Number("Attempts"), Number("Made")],
        deliveries.iter().map(row),
    )
}

fn channels(api: &Api<'_>, list: &AlertList) -> Markup {
    let row = |(name, kind): (&String, &String)| {
        let test = html! {
            @if offers::may_test(api, name) {
                form.inline method="post" action="alerts" { button name="channel" value=(name) { "Send a test" span.unseen { " to " (line(name, 100)) } } }
            }
        };
        [html! { b { (line(name, 100)) } (test) }, html! { (kind) }]
    };
    table("List of channels", &[Long("Channel"), Plain("Kind")], list.channels.iter().map(row))
}

fn rules(rules: &[RuleInForce]) -> Markup {
    let row = |rule: &RuleInForce| {
        [
            html! { b { (line(&rule.name, 100)) } ": " (rule.when) @if !rule.query.is_empty() { ", among " code { (line(&rule.query, 400)) } } },
            html! { (rule.severity) },
            html! { @if rule.channels.is_empty() { "none" } @else { (line(&rule.channels.join(", "), 200)) } },
        ]
    };
    table(
        "List of rules",
        &[Long("Rule, and when it fires"), Plain("Severity"), Short("Channels")],
        rules.iter().map(row),
    )
}
