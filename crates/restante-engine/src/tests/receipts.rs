//! Outcomes by receipts.

use restante_core::Record;
use restante_core::replay::{self, Outcome, RECEIPTS_TOPIC, Receipt};
use restante_ledger::{JobStatus, Order, Query, ReceiptCounts, ReceiptResult};

use super::{BILLING, TOPIC, World, broken, mended, order};
use crate::Settings;
use crate::replay::{Consumer, Risk};

impl World {
    fn answer(&self, record: &Record, group: &str, outcome: Outcome) {
        self.broker.produce(RECEIPTS_TOPIC, Receipt::of(record, TOPIC, group, outcome).unwrap().to_record());
    }

    /// The group reads on, and sends the receipts that `outcome` gives.
    fn consume_with(&self, group: &str, outcome: impl Fn(&Record) -> Option<Outcome>) {
        let mut read = Vec::new();
        self.broker.consume((group, TOPIC), usize::MAX, |record| {
            read.push(record.clone());
            Ok(())
        });
        for record in read.iter().filter(|record| record.header(replay::ID_HEADER).is_some()) {
            outcome(record).into_iter().for_each(|outcome| self.answer(record, group, outcome));
        }
    }

    fn receipts(&self) -> ReceiptCounts {
        self.engine.ledger.receipts().counts().unwrap()
    }

    fn last_event(&self, query: &str) -> String {
        let mut action = None;
        let scanned = self.engine.ledger.letters().scan(
            &Query::parse(query).unwrap(),
            Order::Newest,
            None,
            |letters| {
                action = letters.first().and_then(|letter| Some(letter.history.last()?.action.clone()));
                Ok::<_, restante_ledger::Error>(())
            },
        );
        scanned.map(|()| action).unwrap().unwrap()
    }
}

#[test]
fn confirmed_waves_wait_for_no_settle_time() {
    let (world, mut waits) = (World::failed(1000), 0);
    let lease = world.start(world.plan()).unwrap();
    world.work(&lease, |_| {
        waits += 1;
        world.consume_with(BILLING.0, |_| Some(Outcome::Handled));
    });
    assert_eq!(waits, 3, "one look for each wave");
    world.consume_with(BILLING.0, |_| Some(Outcome::Handled));
    // A second reader finds nothing new.
    (0..2).for_each(|_| world.watch(None));
    let job = world.job(&lease);
    assert_eq!((job.confirmed, job.recovered, world.count("state:recovered")), (1000, 1000, 1000));
    assert_eq!(world.receipts(), [(ReceiptResult::Handled, 1000)].into());
}

#[test]
fn a_skipped_record_and_one_with_no_receipt_say_so_and_can_be_opened_again() {
    let world = World::failed(3);
    let lease = world.start(world.at_once()).unwrap();
    world.work(&lease, |_| {});
    world.consume_with(BILLING.0, |record| match record.key.as_deref().unwrap() {
        b"o-0" => Some(Outcome::Handled),
        b"o-1" => Some(Outcome::Skipped),
        _ => None,
    });
    world.watch(None);
    let job = world.job(&lease);
    assert_eq!((job.recovered, job.skipped, job.unconfirmed, job.awaited()), (1, 1, 1, 0));
    assert_eq!(
        ["key:o-0", "key:o-1", "key:o-2"].map(|key| world.last_event(key)),
        ["recovered", "skipped", "no receipt"]
    );

    let passed = Query::parse("state:replayed").unwrap();
    assert_eq!(world.engine.ledger.triage().restore(&passed, "ops").unwrap(), 2);
    world.answer(&world.sent()[2], BILLING.0, Outcome::Handled);
    world.watch(None);
    let job = world.job(&lease);
    assert_eq!(
        (job.confirmed, job.unconfirmed, world.count("state:recovered key:o-2")),
        (2, 0, 1),
        "a late receipt counts"
    );
}

#[test]
fn a_canary_that_was_not_handled_pauses_the_job() {
    for (outcome, note) in [
        (Some(Outcome::Skipped), "the consumer skipped 5 letters"),
        (None, "past 5 letters and sent no receipt"),
    ] {
        let consumers = [(BILLING.0.into(), Consumer { receipts: Some(true), ..Consumer::default() })].into();
        let world = World::new(Settings { consumers, ..Settings::default() }, None);
        world.fail((0..100).map(order), &broken);
        let lease = world.start(world.plan()).unwrap();
        let job = world.work(&lease, |_| world.consume_with(BILLING.0, |_| outcome));
        assert_eq!((job.status, job.sent, job.recovered), (JobStatus::Paused, 5, 0));
        assert!(job.note.as_ref().unwrap().contains(note), "{:?}", job.note);
        world.resume(&lease);
        let job = world.work(&lease, |_| world.consume_with(BILLING.0, |_| Some(Outcome::Handled)));
        assert_eq!((job.status, job.sent), (JobStatus::Done, 100));
    }
}

#[test]
fn a_bounce_stands_whether_a_receipt_comes_before_or_after_it() {
    for is_first in [true, false] {
        let world = World::failed(1);
        let lease = world.start(world.at_once()).unwrap();
        world.work(&lease, |_| {});
        for is_receipt in [is_first, !is_first] {
            if is_receipt {
                world.answer(&world.sent()[0], BILLING.0, Outcome::Handled)
            } else {
                world.consume(&broken)
            }
            world.watch(None);
        }
        let job = world.job(&lease);
        assert_eq!((job.bounced, job.recovered, job.confirmed, world.count("state:bounced")), (1, 0, 0, 1));
    }
}

#[test]
fn a_receipt_counts_before_its_send_is_recorded() {
    let world = World::failed(2);
    world.broker.fail_next(restante_adapters::testing::Fault::LoseAnswer);
    let (lease, mut early) = (world.start(world.at_once()).unwrap(), 0);
    let job = world.work(&lease, |_| {
        world.consume_with(BILLING.0, |_| Some(Outcome::Handled));
        world.engine.receipts().read_all().unwrap();
        early = early.max(if world.job(&lease).sent == 0 { world.job(&lease).confirmed } else { 0 });
    });
    assert_eq!(
        (early, job.sent, job.confirmed, world.count("state:recovered"), world.sent().len()),
        (2, 2, 2, 2, 2)
    );
}

#[test]
fn a_bad_receipt_changes_nothing_and_is_counted() {
    let world = World::failed(1);
    let lease = world.start(world.at_once()).unwrap();
    world.work(&lease, |_| {});
    let good =
        serde_json::to_value(Receipt::of(&world.sent()[0], TOPIC, BILLING.0, Outcome::Handled)).unwrap();
    let with = |field: &str, text: &str| {
        let mut receipt = good.clone();
        receipt[field] = text.into();
        Record::new(receipt.to_string())
    };
    let (job, lead) = good["replay_id"].as_str().unwrap().split_once('.').unwrap();
    let malformed = [
        Record::default(),
        Record::new("{"),
        with("outcome", "fine"),
        with("group", "a\0b"),
        with("replay_id", job),
    ];
    let others = [with("group", "email"), with("topic", "invoices")];
    let unknown =
        [with("replay_id", &format!("another.{lead}")), with("replay_id", &format!("{job}.another"))];
    malformed
        .into_iter()
        .chain(others)
        .chain(unknown)
        .for_each(|record| _ = world.broker.produce(RECEIPTS_TOPIC, record));
    world.watch(None);
    let counts =
        [(ReceiptResult::Malformed, 5), (ReceiptResult::OtherGroup, 2), (ReceiptResult::UnknownReplay, 2)];
    assert_eq!((world.receipts(), world.job(&lease).awaited()), (counts.into(), 1));
    world.watch(Some(&mended));
    assert_eq!(world.count("state:recovered"), 1, "the group is not taken for one that sends receipts");
}

#[test]
fn a_group_is_no_risk_for_as_long_as_it_shows_that_it_filters() {
    let world = World::new(Settings::default(), None);
    let mut numbers = 0..;
    let mut is_risk_before = |outcome: Option<Outcome>| {
        world.fail(numbers.next().map(order), &broken);
        world.consume_with("email", |_| None);
        let is_risk = world.preview(world.at_once()).found.risks.contains_key(&Risk::OtherGroups);
        world.replay(world.at_once(), &mended);
        world.consume_with("email", |_| outcome);
        world.watch(None);
        world.engine.ledger.clock().advance(std::time::Duration::from_hours(2));
        is_risk
    };
    let (skips, handles) = (Some(Outcome::Skipped), Some(Outcome::Handled));
    let risks = [skips, skips, handles, skips, None, None].map(&mut is_risk_before);
    assert_eq!(risks, [true, false, false, true, false, true]);
}
