//! The engine in process: a broker in memory, a real ledger, and a clock that the test moves.

mod bulk;
mod origins;
mod overlap;
mod receipts;
mod replays;
mod rules;
mod simulation;
mod waves;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use restante_adapters::testing::{Flaw, MemoryBroker};
use restante_adapters::{Broker, Mode};
use restante_core::Record;
use restante_ledger::{Claim, Job, JobStatus, Lease, Ledger, Location, Open, Query};
use tempfile::TempDir;

use crate::collector::Collector;
use crate::replay::{Plan, Preview, Renewal, Worker};
use crate::supervisor::{Next, Service};
use crate::{Brokers, Engine, Settings, Stop};

const TOPIC: &str = "orders";
const BILLING: (&str, &str) = ("billing", TOPIC);
const TICK: Duration = Duration::from_millis(500);

type Handler<'a> = &'a dyn Fn(&Record) -> Result<(), String>;

fn broken(_: &Record) -> Result<(), String> {
    Err("no stock".into())
}

#[allow(clippy::unnecessary_wraps, reason = "it is a handler")]
fn mended(_: &Record) -> Result<(), String> {
    Ok(())
}

fn order(number: usize) -> Record {
    Record::new(format!(r#"{{"id":{number}}}"#)).with_key(format!("o-{number}"))
}

struct World {
    engine: Engine,
    broker: MemoryBroker,
    _folder: TempDir,
}

impl World {
    fn new(settings: Settings, flaw: Option<Flaw>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(Location::Sqlite(folder.path().join("restante.db")), Open::Create).unwrap();
        ledger.clock().advance(TICK);
        let broker = MemoryBroker::new(ledger.clock(), flaw);
        broker.create_topic(TOPIC);
        let brokers = Brokers::new([Arc::new(broker.clone()) as Arc<dyn Broker>]);
        Self { engine: Engine::new(ledger, settings, brokers), broker, _folder: folder }
    }

    /// With so many open letters.
    fn failed(count: usize) -> Self {
        let world = Self::new(Settings::default(), None);
        world.fail((0..count).map(order), &broken);
        world
    }

    fn fail(&self, records: impl IntoIterator<Item = Record>, handler: Handler<'_>) {
        records.into_iter().for_each(|record| _ = self.broker.produce(TOPIC, record));
        self.consume(handler);
        self.collect();
    }

    fn consume(&self, handler: Handler<'_>) {
        self.broker.dead_letter(self.broker.consume(BILLING, usize::MAX, handler));
    }

    fn collect(&self) {
        let total = Mutex::default();
        let mut collector = Collector::new(
            self.broker.inbox(&self.engine.ledger, Mode::UntilEnd),
            self.engine.intake(),
            &total,
        );
        while !matches!(collector.step(&Stop::default()).unwrap(), Next::Done) {}
    }

    fn count(&self, query: &str) -> u64 {
        self.engine.ledger.counts().total(&Query::parse(query).unwrap()).unwrap()
    }

    fn plan(&self) -> Plan {
        Plan::new(&self.engine.settings.replay)
    }

    fn at_once(&self) -> Plan {
        self.plan().with_canary(Some(0))
    }

    fn preview(&self, plan: Plan) -> Preview {
        self.engine
            .replayer()
            .preview(Query::parse("state:open").unwrap(), plan, "", &mut |_, _| true)
            .unwrap()
    }

    fn start(&self, plan: Plan) -> Option<Lease> {
        self.engine.replayer().start(&self.preview(plan), "ops", None).unwrap()
    }

    fn job(&self, lease: &Lease) -> Job {
        self.engine.ledger.replays().get(&lease.job).unwrap()
    }

    fn resume(&self, lease: &Lease) {
        self.engine.ledger.replays().set_status(&lease.job, JobStatus::Running, "ops", None).unwrap();
    }

    fn orphan(&self) -> Option<Lease> {
        let replays = self.engine.ledger.replays();
        match replays.lease(&replays.orphans().unwrap().pop()?.id).unwrap() {
            Claim::Granted(lease) => Some(lease),
            Claim::HeldUntil(_) => None,
        }
    }

    /// Works on the job until it stops, while outcomes are watched. `meanwhile` runs whenever the job waits.
    fn work(&self, lease: &Lease, mut meanwhile: impl FnMut(&Job)) -> Job {
        let (renewal, stop, mut outcomes) = (Renewal::default(), Stop::default(), self.engine.outcomes(None));
        let mut worker = Worker::new(self.engine.replayer(), lease, &renewal).unwrap();
        for _ in 0..10_000 {
            match worker.step(&self.job(lease), &stop) {
                Ok(None) => return self.job(lease),
                Ok(Some(Duration::ZERO)) => continue,
                Ok(Some(_)) => {}
                Err(error) => assert!(error.may_pass(), "{error}"),
            }
            meanwhile(&self.job(lease));
            self.collect();
            outcomes.step(&stop).unwrap();
            self.engine.ledger.clock().advance(TICK);
        }
        panic!("the job does not end: {:?}", self.job(lease));
    }

    /// Ten seconds of `serve`.
    fn watch(&self, handler: Option<Handler<'_>>) {
        let mut outcomes = self.engine.outcomes(None);
        for _ in 0..20 {
            handler.into_iter().for_each(|handler| self.consume(handler));
            self.collect();
            outcomes.step(&Stop::default()).unwrap();
            self.engine.ledger.clock().advance(TICK);
        }
    }

    fn replay(&self, plan: Plan, handler: Handler<'_>) -> Job {
        let lease = self.start(plan).unwrap();
        self.work(&lease, |_| self.consume(handler));
        self.watch(Some(handler));
        self.job(&lease)
    }

    /// The records that replays have sent.
    fn sent(&self) -> Vec<Record> {
        let records = self.broker.records(TOPIC).into_iter().map(|(_, record)| record);
        records.filter(|record| record.header(restante_core::replay::ID_HEADER).is_some()).collect()
    }
}
