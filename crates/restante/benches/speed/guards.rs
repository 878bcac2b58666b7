//! What a replay's guards cost: the waves, and the pass over the origin.

use restante_core::Record;
use restante_testkit::{Launch, Mode, wait_until};

use crate::measure::{Run, self_timed, whole};
use crate::support::Desk;
use crate::support::kafka::{Kafka, dead, order};
use crate::table::{Table, median, verdict};
use crate::{Options, Side, consume};

const MOST_SECONDS_MORE: f64 = 60.0;
const FEW_LETTERS: u64 = 1000;

pub(crate) fn run(options: &Options) {
    let letters = options.size(200_000);
    let seconds =
        |flags| median((0..options.rounds()).map(|_| letters as f64 / to_spring(letters, flags).rate));
    let (in_waves, at_once) = (seconds(""), seconds("--canary 0"));
    println!("\nReplay {letters} letters to a mended Spring consumer, until all have recovered");
    println!(
        "  {:42}{in_waves:10.1} s  target {MOST_SECONDS_MORE} s more: {}",
        "with no flags",
        verdict(in_waves - at_once <= MOST_SECONDS_MORE)
    );
    println!("  {:42}{at_once:10.1} s", "with --canary 0");

    let (desk, records) = (Desk::sqlite(), options.size(10_000_000));
    let kafka = Kafka::new(&desk);
    let (orders, dlt) = kafka.orders(4);
    let record = |number| consume::purchase(number).with_key(number.to_string());
    let places = kafka.send(&orders, (0..records).map(record));
    let failed = (0..records).zip(places).step_by((records / FEW_LETTERS) as usize);
    kafka.send(&dlt, failed.map(|(number, place)| dead(record(number), &orders, place, "billing")));
    desk.run("collect --until-end");
    assert_eq!(desk.one("replay state:open --dry-run")["without_original"], 0);
    Table::new(options, format!("Preview {FEW_LETTERS} letters among {records} records"))
        .ours("Restante", || whole(&mut desk.command("replay state:open --dry-run"), records).0)
        .peer("limit: a bare rdkafka loop", Some(0.5), || {
            self_timed(&mut Side::Bare(consume::Job::reading(&orders, records)).command(), 0, records).0
        })
        .print(Some(100));
    let cause = desk.one("causes")["id"].clone();
    for command in [format!("explain {cause}"), "timeline 0".into()] {
        let seconds =
            median((0..options.rounds()).map(|_| 1.0 / whole(&mut desk.command(&command), 1).0.rate));
        println!("  {:42}{seconds:10.2} s", command.split(' ').next().unwrap());
    }
    desk.fails(0, &format!("explain {cause}"), "healthy records from the same offset range");
    kafka.cluster.delete_topic(&orders).unwrap();
}

/// The consumer has read the originals before the clock starts.
fn to_spring(letters: u64, flags: &str) -> Run {
    let desk = Desk::sqlite();
    let kafka = Kafka::new(&desk);
    let ((orders, dlt), group) = (kafka.orders(4), kafka.name("billing"));
    let records: Vec<Record> = (0..letters).map(|number| order(number, "pending")).collect();
    let places = kafka.send(&orders, records.clone());
    kafka.send(
        &dlt,
        records.into_iter().zip(places).map(|(record, place)| dead(record, &orders, place, &group)),
    );
    desk.run("collect --until-end");
    let _shop = Launch::spring(&[(Mode::Single, &orders, &group)]).mended().start();
    let read = || {
        kafka
            .cluster
            .committed(&group, (0..4).map(|partition| (orders.clone(), partition)))
            .unwrap_or_default()
    };
    wait_until("the originals to be read", || {
        (read().values().sum::<i64>() == letters.cast_signed()).then_some(())
    });
    let (run, _) = whole(&mut desk.command(&format!("replay state:open --yes --wait {flags}")), letters);
    assert_eq!(desk.count("state:recovered"), letters);
    run
}
