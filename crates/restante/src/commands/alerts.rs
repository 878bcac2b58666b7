use anyhow::{Result, ensure};
use restante_api::requests::{ListAlertRules, ListAlerts, ListDeliveries, TestChannels};
use restante_engine::alerts::{Scope, Trial};
use restante_ledger::alerts::{Alert, AlertStatus, Delivery, DeliveryStatus};

use crate::cli::subcommands::Action;
use crate::context::Context;
use crate::output::table::Column::{Main, Number, Text, Whole};
use crate::output::table::Table;
use crate::output::{self, words};

pub(super) fn run(context: &Context, action: Option<Action>) -> Result<()> {
    match action.unwrap_or(Action::List { all: false }) {
        Action::List { all } => list(context, all),
        Action::Check => check(context),
        Action::Deliveries(limit) => deliveries(context, limit.get()),
        Action::Rules => rules(context),
        Action::Test { channel } => test(context, channel),
    }
}

fn list(context: &Context, all: bool) -> Result<()> {
    let listing = context.ask(ListAlerts { all })?;
    match listing.items.as_slice() {
        alerts if context.json => output::json(alerts)?,
        [] => output::note("No alert is firing."),
        alerts => print(alerts)?,
    }
    listing.warnings.iter().for_each(output::note);
    Ok(())
}

fn print(alerts: &[Alert]) -> std::io::Result<()> {
    let columns =
        [Whole("STATUS"), Whole("SEVERITY"), Number("BEGAN"), Text("RULE"), Main("SUMMARY"), Text("CAUSE")];
    Table::new(columns).print(alerts.iter().map(|alert| {
        let cause = alert.causes.first().map(|cause| {
            format!(
                "{} {}",
                cause.id,
                words::error(cause.r#type.as_deref(), cause.message.as_deref().unwrap_or_default())
            )
        });
        let status = match alert.resolved_at {
            Some(at) if alert.status == AlertStatus::Resolved => format!("resolved {}", words::ago(at)),
            _ => alert.status.to_string(),
        };
        let (severity, began) = (alert.severity.to_string(), words::ago(alert.started_at));
        let summary = words::end_of(alert).unwrap_or_else(|| alert.summary.clone());
        [status, severity, began, alert.rule.clone(), summary, cause.unwrap_or_default()]
    }))
}

fn check(context: &Context) -> Result<()> {
    context.refuse_server("`alerts check`, which a server does by itself,")?;
    // For its advice, if there is no ledger.
    context.api()?;
    let tried = restante_engine::run::alerter(
        &context.config.settings,
        context.config.ledger.clone(),
        context.brokers(),
        Scope::All,
    )
    .check_once()?;
    list(context, false)?;
    let failed = tried.iter().filter(|delivery| delivery.status != DeliveryStatus::Sent).count();
    ensure!(failed == 0, "{} did not arrive", words::count(failed as u64, "notification"));
    Ok(())
}

fn deliveries(context: &Context, limit: Option<u64>) -> Result<()> {
    let mut table = Table::new([
        Whole("TIME"),
        Text("CHANNEL"),
        Whole("STATUS"),
        Number("TRIES"),
        Text("TITLE"),
        Main("ERROR"),
    ]);
    let row = |Delivery { created_at, channel, status, attempts, title, error, .. }| {
        [
            words::time(created_at),
            channel,
            status.to_string(),
            attempts.to_string(),
            title,
            error.unwrap_or_default(),
        ]
    };
    let print =
        |page: Vec<_>| if context.json { output::json(page) } else { table.print(page.into_iter().map(row)) };
    context.list(limit, |cursor, limit| ListDeliveries { cursor, limit }, print).map(drop)
}

fn rules(context: &Context) -> Result<()> {
    // This and a test need no ledger.
    let rules = match &context.server {
        Some(server) => server.ask(&ListAlertRules {})?.items,
        None => context.config.settings.alerts.in_force(),
    };
    if context.json {
        return Ok(output::json(rules)?);
    }
    let columns = [Whole("RULE"), Whole("SEVERITY"), Text("CHANNELS"), Main("FIRES WHEN"), Text("QUERY")];
    Ok(Table::new(columns).print(rules.into_iter().map(|rule| {
        let channels = if rule.channels.is_empty() { "(none)".into() } else { rule.channels.join(",") };
        [rule.name, rule.severity.to_string(), channels, rule.when, rule.query]
    }))?)
}

fn test(context: &Context, channel: Option<String>) -> Result<()> {
    let trials = match &context.server {
        Some(server) => server.ask(&TestChannels { channel })?.items,
        None => Trial::run(&context.config.settings.for_alerts(), channel.as_deref())?,
    };
    for trial in &trials {
        let outcome =
            trial.error.as_ref().map_or("it took a test message".into(), |error| format!("failed: {error}"));
        context.report(
            serde_json::to_value(trial)?,
            format_args!("{} ({}): {outcome}", trial.channel, trial.kind),
        )?;
    }
    let failed = trials.iter().filter(|trial| trial.error.is_some()).count();
    ensure!(failed == 0, "{} failed", words::count(failed as u64, "channel"));
    Ok(())
}
