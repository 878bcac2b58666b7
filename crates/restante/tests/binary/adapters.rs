//! Each inbox and target against the suite of its seam.

use restante_adapters::testing::{MemoryBroker, conformance};
use restante_adapters::{Broker, Mode, Store, StoreInbox};
use restante_core::{Bytes, Failure, Letter};
use restante_ledger::{Ledger, Location, Open};
use restante_pipeline::{Pipeline, ReplayTarget};

use crate::support::Desk;

fn ledger(desk: &Desk) -> Ledger {
    Ledger::open(Location::Sqlite(desk.path("restante.db")), Open::Create).unwrap()
}

fn letters() -> impl Iterator<Item = Letter> {
    conformance::awkward_records()
        .into_iter()
        .map(|record| Letter::new("billing", record, Failure::new("no stock")))
}

#[test]
fn the_broker_in_memory_conforms() {
    let (desk, broker) = (Desk::sqlite(), MemoryBroker::default());
    let ledger = ledger(&desk);
    broker.dead_letter(letters());
    conformance::inbox(&conformance::awkward_records(), || broker.inbox(&ledger, Mode::UntilEnd), |_| {});
    broker.create_topic("orders");
    let arrived = || broker.records("orders").into_iter().filter_map(|(_, record)| record.value).collect();
    conformance::target(&mut *broker.target(&ledger).unwrap(), "orders", arrived);
}

#[test]
fn an_object_store_conforms() {
    let desk = Desk::sqlite();
    let address = desk.path("").display().to_string().parse().unwrap();
    let store = Store::new(&address, &Default::default()).unwrap();
    let object = restante_adapters::gzip(letters().map(|letter| serde_json::to_vec(&letter))).unwrap();
    store.put([("a.jsonl.gz", object)]).unwrap();
    conformance::inbox(&conformance::awkward_records(), || Box::new(StoreInbox::new(&store, true)), |_| {});
}

#[test]
fn a_pipeline_conforms() {
    let desk = Desk::sqlite();
    let settings = toml::from_str(&format!("to = '{}'", desk.path("out.jsonl").display())).unwrap();
    let pipeline =
        Pipeline::new("logs", settings, &Default::default(), &Default::default(), &Default::default());
    let arrived = || desk.text_of("out.jsonl").lines().map(|line| Bytes::from(line.to_owned())).collect();
    conformance::target(&mut ReplayTarget::new(pipeline.unwrap()), "logs", arrived);
}

#[cfg(feature = "services")]
#[test]
fn kafka_conforms() {
    use restante_adapters::kafka::{Collect, Kafka};

    let desk = Desk::sqlite();
    let (ledger, kafka) = (ledger(&desk), crate::support::kafka::Kafka::new(&desk));
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, conformance::awkward_records());
    let collect = Collect { topics: format!("^{dlt}$").parse().unwrap(), ..Collect::default() };
    let broker = Kafka::new(
        "test",
        kafka.cluster.settings().clone(),
        collect,
        restante_engine::Settings::default().dialects(),
    );
    conformance::inbox(
        &conformance::awkward_records(),
        || broker.inbox(&ledger, Mode::UntilEnd),
        |receipt| _ = ledger.arrivals().store(&[], &receipt.advances).unwrap(),
    );
    let arrived = || kafka.read(&orders).into_iter().filter_map(|message| message.record.value).collect();
    conformance::target(&mut *broker.target(&ledger).unwrap(), &orders, arrived);
}
