//! Alerts on a real ledger and a clock that the test moves. Channels are servers on loopback.

mod channels;
mod health;
mod life;
mod on_call;
mod rules;
mod settings;
mod teams;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use restante_formats::mask::{self, Masks};
use restante_ledger::alerts::Delivery;
use restante_ledger::{Ledger, Location, Open, Query, parse_duration};
use restante_testkit::{Reply, WebServer};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Alerter, Alerts, Channel, Rule, Scope};
use crate::alerts::general::General;
use crate::{Brokers, Engine, Settings};

/// Leaves only a test's own rule about letters.
const NO_DEFAULTS: &str = "alerts.disable = ['first-backlog', 'new-cause', 'regressed-cause', 'spike', 'old-letters', 'parked', 'halted-replay']";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    alerts: General,
    channel: BTreeMap<String, Channel>,
    alert: Vec<Rule>,
    mask: Vec<mask::Rule>,
    /// Each one's query and channel.
    team: BTreeMap<String, [String; 2]>,
}

fn team((name, [query, channel]): (String, [String; 2])) -> (String, super::Team) {
    (name, super::Team { query, channels: vec![channel], report: true })
}

fn settings(toml: &str) -> Result<Settings, String> {
    let file: File = toml::from_str(toml).map_err(|error| error.message().to_owned())?;
    Ok(Settings {
        alerts: Alerts::new(
            file.alerts,
            file.channel,
            file.alert,
            file.team.into_iter().map(team).collect(),
        )?,
        masks: Masks::new(file.mask, &[]),
        public_url: Some("https://restante.test".into()),
        ..Settings::default()
    })
}

fn length(text: &str) -> SignedDuration {
    parse_duration(text).unwrap().try_into().unwrap()
}

struct Bench {
    folder: TempDir,
    engine: Engine,
    watch: Alerter,
    /// The channel `hook`.
    hook: WebServer,
    now: Cell<Timestamp>,
    offset: Cell<u64>,
}

impl Bench {
    fn new(toml: &str) -> Self {
        let (folder, hook) = (tempfile::tempdir().unwrap(), WebServer::start(|_| Reply::new(204, "")));
        let settings =
            settings(&format!("{toml}\n[channel.hook]\nkind = 'webhook'\nurl = '{}'", hook.url())).unwrap();
        let location = Location::Sqlite(folder.path().join("restante.db"));
        let ledger = Ledger::open(location.clone(), Open::Create).unwrap();
        let now = Cell::new(ledger.readings().watching_since().unwrap() + length("1s"));
        let watch = crate::run::alerter(&settings, location, crate::Brokers::default(), Scope::All);
        Self {
            folder,
            engine: Engine::new(ledger, settings, Brokers::default()),
            watch,
            hook,
            now,
            offset: Cell::new(0),
        }
    }

    fn with_rule(rule: &str) -> Self {
        Self::new(&format!("{NO_DEFAULTS}\n[[alert]]\n{rule}"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Another instance, or this one after a restart.
    fn instance(&self) -> Alerter {
        crate::run::alerter(
            &self.engine.settings,
            self.engine.ledger.location().clone(),
            crate::Brokers::default(),
            Scope::All,
        )
    }

    fn pass(&self, time: &str) -> &Self {
        self.now.set(self.now.get() + length(time));
        self
    }

    /// Letters that fail now with this message, at every other offset.
    fn fail(&self, count: u64, message: &str) -> &Self {
        self.store(count, message, |_| {})
    }

    fn store(&self, count: u64, message: &str, change: impl Fn(&mut Value)) -> &Self {
        let line = |_| {
            let mut letter = json!({
                "consumer": "billing",
                "record": {"value": "{}"},
                "origin": {"kind": "kafka", "topic": "orders", "partition": 0, "offset": self.offset.replace(self.offset.get() + 2)},
                "failure": {"type": "com.shop.Refused", "message": message, "failed_at": self.now.get()},
            });
            change(&mut letter);
            format!("{letter}\n")
        };
        self.engine.ledger.clock().set(self.now.get());
        let lines: String = (0..count).map(line).collect();
        self.engine.intake().import(lines.as_bytes(), "test", "ops", |_, reason| panic!("{reason}")).unwrap();
        self
    }

    fn cause(&self, message: &str) -> String {
        let causes = self.engine.ledger.causes().list(&Query::default()).unwrap();
        causes.into_iter().find(|cause| cause.message.as_deref() == Some(message)).unwrap().id
    }

    fn discard(&self, query: &str) -> &Self {
        assert!(
            self.engine.ledger.triage().discard(&Query::parse(query).unwrap(), "ops", "test").unwrap() > 0
        );
        self
    }

    /// One round of each of a watch's threads.
    fn turn(&self, watch: &Alerter) {
        let now = self.now.get();
        watch.check_letters(now, true).ok();
        watch.report_faults(now).ok();
        watch.guard(now);
        for (name, channel) in &self.engine.settings.alerts.channels {
            while let Ok(Some(_)) = watch.deliver(name, channel, now) {}
        }
    }

    fn deliveries(&self) -> Vec<Delivery> {
        self.engine.ledger.deliveries().list(None, 100).unwrap()
    }

    /// The notifications since the last call.
    fn received(&self) -> Vec<Value> {
        self.hook.take().iter().map(|request| request.json()).collect()
    }

    fn round(&self) -> Vec<Value> {
        self.turn(&self.watch);
        self.received()
    }

    #[track_caller]
    fn is_quiet(&self) {
        assert_eq!(self.round(), [] as [Value; 0]);
    }

    /// A round must make one notification, of one alert, with this title. Returns the alert.
    #[track_caller]
    fn tells(&self, title: &str) -> Value {
        let mut notifications = self.round();
        assert_eq!(Vec::from_iter(notifications.iter().map(|notification| &notification["title"])), [title]);
        notifications[0]["alerts"][0].take()
    }

    /// The alert must be over now, and be told as that when it has been for a while.
    #[track_caller]
    fn resolves(&self) {
        self.is_quiet();
        let notifications = self.pass("5m").round();
        assert_eq!(
            Vec::from_iter(notifications.iter().map(|told| &told["alerts"][0]["change"])),
            ["resolved"]
        );
        self.pass("2d").is_quiet();
    }
}
