use maud::{Markup, html};
use restante_engine::Result;
use restante_engine::alerts::{RuleInForce, Trial};
use restante_ledger::alerts::{Alert, AlertStatus, Delivery, DeliveryStatus};

use super::Answer;
use super::layout::Section;
use super::parts::{self, ago, badge, line};
use crate::requests::{AlertList, Api, ListAlertRules, ListAlerts, ListDeliveries, Role, TestChannels};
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
        div #live data-live="5" {
            @for warning in &list.warnings { p.notice.warning { (line(warning, 600)) } }
            section.card.flush {
                header { h2 { "Now" } @if let Some(time) = list.checked_at { span.small { "Checked " (ago(time)) } } }
                @if current.is_empty() { p.empty { "No alert is firing." } } @else { (alerts("List of alerts", current)) }
            }
            @if !ended.is_empty() {
                section.card.flush {
                    header { h2 { "Ended lately" } }
                    (alerts("List of ended alerts", &ended[..ended.len().min(ENDED)]))
                }
            }
            @if !sent.items.is_empty() {
                section.card.flush #notifications { header { h2 { "Notifications" } } (deliveries(&sent.items)) }
                (parts::next_page("alerts", &[], sent.next.as_ref()))
            }
        }
        @if !list.channels.is_empty() {
            section.card.flush { header { h2 { "Channels" } } (channels(&list, api.may(Role::Operator, ""))) }
        }
        section.card.flush { header { h2 { "Rules" } } (rules(&api.ask(ListAlertRules {})?.items)) }
    };
    Ok(Section::Alerts.show("Alerts", content))
}

fn alerts(name: &str, alerts: &[Alert]) -> Markup {
    let have_ended = alerts.iter().all(|alert| alert.resolved_at.is_some());
    let heading = html! { th { "Alert" } th { "Severity" } th.wide { "Rule" } th.number { @if have_ended { "Ended" } @else { "Began" } } };
    let rows = html! {
        @for alert in alerts {
            tr.done[alert.status != AlertStatus::Firing] {
                td.long {
                    a.row href=(alert.page.trim_start_matches('/')) { b { (line(&alert.summary, 400)) } }
                    @if alert.status == AlertStatus::Muted { " " (badge(alert.status)) }
                    @if let Some(cause) = alert.causes.first() {
                        div.small {
                            (parts::error(cause.r#type.as_deref(), cause.message.as_deref().unwrap_or("(various messages)")))
                            @if alert.cause_count > 1 { ", and " (words::count(alert.cause_count - 1, "more cause")) }
                        }
                    }
                    @if let Some(finding) = alert.finding_in_words() { div.small { (line(&finding, 600)) } }
                    @if !alert.labels.is_empty() { div.small.mono { (line(&alert.labels_in_words(), 800)) } }
                }
                td { @if alert.status == AlertStatus::Firing { (badge(alert.severity)) } @else { span.badge { (alert.severity) } } }
                td.wide.short.dim { (line(&alert.rule, 100)) }
                td.number.dim { (ago(alert.resolved_at.unwrap_or(alert.started_at))) }
            }
        }
    };
    parts::table(name, &heading, &rows)
}

fn deliveries(deliveries: &[Delivery]) -> Markup {
    let heading = html! { th { "Message" } th.wide { "Channel" } th { "Status" } th.number.wide { "Attempts" } th.number { "Made" } };
    let rows = html! {
        @for delivery in deliveries {
            tr {
                td.long {
                    (line(&delivery.title, 300))
                    @if let Some(error) = &delivery.error { div.small.bad { (line(error, 400)) } }
                    @if let Some(time) = delivery.next_at.filter(|_| delivery.status == DeliveryStatus::Pending) {
                        div.small { "Next attempt at " (words::time(time)) }
                    }
                }
                td.wide.short { (line(&delivery.channel, 60)) }
                td { (badge(delivery.status)) }
                td.number.wide { (delivery.attempts) }
                td.number.dim { (ago(delivery.created_at)) }
            }
        }
    };
    parts::table("List of notifications", &heading, &rows)
}

fn channels(list: &AlertList, may_test: bool) -> Markup {
    let heading = html! { th { "Channel" } th { "Kind" } @if may_test { th { span.unseen { "Test" } } } };
    let rows = html! {
        @for (name, kind) in &list.channels {
            tr {
                td.long { b { (line(name, 100)) } }
                td { (kind) }
                @if may_test {
                    td { form method="post" action="alerts" { button name="channel" value=(name) { "Send a test" span.unseen { " to " (line(name, 100)) } } } }
                }
            }
        }
    };
    parts::table("List of channels", &heading, &rows)
}

fn rules(rules: &[RuleInForce]) -> Markup {
    let heading = html! { th { "Rule" } th { "Fires when" } th.wide { "Severity" } th.wide { "Channels" } };
    let rows = html! {
        @for rule in rules {
            tr {
                td.short { (line(&rule.name, 100)) }
                td.long { (rule.when) @if !rule.query.is_empty() { ", among " code { (line(&rule.query, 400)) } } }
                td.wide.dim { (rule.severity) }
                td.wide.short.dim { @if rule.channels.is_empty() { "none" } @else { (line(&rule.channels.join(", "), 200)) } }
            }
        }
    };
    parts::table("List of rules", &heading, &rows)
}
