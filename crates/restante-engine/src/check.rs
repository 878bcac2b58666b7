//! Tests every connection, and looks for settings that can lose letters.

use restante_adapters::Broker;
pub use restante_adapters::{Finding, Level};
use restante_core::{Bytes, Letter};
use restante_formats::mask::Masks;
use restante_ledger::Query;

use crate::settings::RuleAction;
use crate::{Brokers, Engine, Result, Settings, words};

pub fn ledger(engine @ Engine { ledger, settings, .. }: &Engine) -> Result<Vec<Finding>> {
    let holds = format!(
        "{} holds {}",
        ledger.location(),
        words::count(ledger.counts().total(&Query::default())?, "letter")
    );
    let mut findings = vec![Finding::new(Level::Ok, "ledger", holds)];
    findings.extend(ledger.check_encoding().err().map(|error| Finding::new(Level::Error, "ledger", error)));
    let of_alerts = settings.alerts.rules.iter().map(|rule| ("alert", &rule.query));
    for (kind, query) in settings.rules.iter().map(|rule| ("rule", &rule.query)).chain(of_alerts) {
        let error = ledger.counts().total(&Query::parse(query)?).err();
        findings.extend(error.map(|error| Finding::new(Level::Error, &format!("{kind} `{query}`"), error)));
    }
    findings.extend(storage(engine));
    Ok(findings)
}

/// It writes a small object to each store that Restante must write to, and deletes it.
fn storage(engine: &Engine) -> Vec<Finding> {
    let storage = &engine.settings.storage;
    let finding = |subject: &str, result: Result<String>| match result {
        Ok(message) => Finding::new(Level::Ok, subject, message),
        Err(error) => Finding::new(Level::Error, subject, error),
    };
    let stores = storage.inboxes.iter().chain(storage.archives()).chain(storage.values()).map(|store| {
        let name = ["restante-check"];
        let tried =
            store.put([(name[0], "".into())]).and_then(|()| store.get(name)).and_then(|_| store.delete(name));
        finding(
            &store.to_string(),
            tried.map(|()| "it can be written and read".into()).map_err(crate::Error::Remote),
        )
    });
    let mirror = storage.mirror.as_ref().map(|_| {
        finding(
            "mirror",
            engine.mirror().days().map(|days| format!("it has {}", words::count(days as u64, "day"))),
        )
    });
    let rules = engine.retention().apply(true, &crate::Stop::default()).err();
    stores.chain(mirror).chain(rules.map(|error| finding("retention", Err(error)))).collect()
}

pub fn rules(settings: &Settings) -> Vec<Finding> {
    let limit = settings.replay.limit.get() as usize;
    let too_long = settings
        .rules
        .iter()
        .filter(|rule| matches!(&rule.action, RuleAction::Replay(replay) if replay.after.len() > limit));
    let message = format!(
        "letters are parked after {limit} replays, so its later waits are never used; raise limit under [replay]"
    );
    too_long.map(|rule| Finding::new(Level::Warning, &format!("rule `{}`", rule.query), &message)).collect()
}

/// It sends nothing, since a message would reach people.
pub fn channels(Settings { alerts, public_url, .. }: &Settings) -> Finding {
    let names = Vec::from_iter(alerts.channels.keys().map(String::as_str)).join(", ");
    let (level, message) = match public_url {
        _ if names.is_empty() => (Level::Warning, "no channel is configured, so nobody is notified".into()),
        None => (Level::Warning, format!("links sent to {names} work on this machine only; set public_url")),
        Some(_) => (Level::Ok, format!("they go to {names}; `restante alerts test` tries that")),
    };
    Finding::new(level, "alerts", message)
}

pub fn registries(settings: &Settings) -> Vec<Finding> {
    let findings = settings.schemas.registries().map(|registry| match registry.subjects() {
        Ok(count) => (Level::Ok, format!("{registry} has {}", words::count(count as u64, "subject"))),
        Err(reason) => (Level::Error, reason),
    });
    findings.map(|(level, message)| Finding::new(level, "schema registry", message)).collect()
}

pub fn brokers(brokers: &Brokers, masks: &Masks) -> Vec<Finding> {
    let none = brokers.require().err().map(|advice| Finding::new(Level::Warning, "kafka", advice));
    let findings = |broker: &dyn Broker| {
        let subject = format!("inbox {}", broker.name());
        let first = broker.first_letter().map(|letter| Finding::new(Level::Ok, &subject, row(letter, masks)));
        broker.check().into_iter().chain(first)
    };
    brokers.iter().flat_map(findings).chain(none).collect()
}

fn row(mut letter: Letter, masks: &Masks) -> String {
    masks.redact(&mut letter);
    masks.letter(&mut letter);
    let bytes = |bytes: &Bytes| {
        words::as_text(bytes).map_or_else(|| words::count(bytes.len() as u64, "byte"), String::from)
    };
    let facts = [
        ("consumer", Some(letter.consumer.clone())),
        ("origin", letter.source().map(String::from)),
        ("failed at", letter.failure.failed_at.map(|time| time.to_string())),
        ("error", Some(words::error(letter.failure.r#type.as_deref(), &letter.failure.message))),
        ("key", letter.record.key.as_ref().map(bytes)),
        ("value", letter.record.value.as_ref().map(bytes)),
    ];
    let line = |(name, fact): (&str, Option<String>)| {
        format!("\n    {name:10} {}", words::cut(&fact.as_deref().unwrap_or("none").replace('\n', " "), 200))
    };
    format!("its first row, as a letter:{}", String::from_iter(facts.map(line)))
}
