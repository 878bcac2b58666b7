//! Originals, and newer records.

use std::time::Duration;

use restante_core::{Incomplete, Letter, Origin, Record};
use restante_ledger::Query;

use super::{BILLING, Plan, TICK, TOPIC, World, broken, mended, order};
use crate::replay::{Keeper, Risk};
use crate::supervisor::Service;
use crate::{Settings, Stop};

fn stale(world: &World) -> u64 {
    world
        .preview(world.plan())
        .found
        .risk_details
        .iter()
        .find(|detail| detail.risk == Risk::Stale)
        .map_or(0, |stale| stale.letters)
}

fn skipping(world: &World) -> Plan {
    Plan { skip: [Risk::Stale].into(), ..world.plan() }
}

/// So many letters, each as the writer has changed it.
fn written(settings: Settings, count: usize, write: impl Fn(usize, &mut Letter)) -> World {
    let world = World::new(settings, None);
    (0..count).for_each(|number| _ = world.broker.produce(TOPIC, order(number)));
    let mut letters = world.broker.consume(BILLING, count, broken);
    letters.iter_mut().enumerate().for_each(|(number, letter)| write(number, letter));
    world.broker.dead_letter(letters);
    world.collect();
    world
}

#[test]
fn a_letter_is_stale_once_a_newer_record_of_its_key_has_not_failed() {
    let world = World::failed(10);
    world.fail([order(20).with_key("o-1")], &broken);
    assert_eq!(stale(&world), 0);
    world.fail(
        [order(21).with_key("o-2"), Record::default().with_key("o-3"), order(22), Record::new("no key")],
        &mended,
    );
    assert_eq!(stale(&world), 2, "a tombstone is a newer record too");
    let objection = world.preview(world.plan()).objection(&[]).unwrap();
    assert!(
        objection.contains("orders[0]@11")
            && objection.find("--skip stale") < objection.find("--accept stale"),
        "{objection}"
    );

    let job = world.replay(skipping(&world), &mended);
    assert_eq!((job.recovered, job.failed, world.count("state:open key:o-2,o-3")), (9, 0, 2));
    assert_eq!(world.replay(Plan { accept: [Risk::Stale].into(), ..world.plan() }, &mended).recovered, 2);
}

#[test]
fn a_replayed_record_is_as_old_as_its_first_failure() {
    let world = World::new(Settings::default(), None);
    world.fail((0..3).map(|number| order(number).with_key("one")), &broken);
    let replay = |offset: u32, handler| {
        let query = Query::parse(&format!("offset:{offset}")).unwrap();
        let (replayer, plan) = (world.engine.replayer(), world.at_once());
        let preview = replayer.preview(query, plan, "", &mut |_, _| true).unwrap();
        world.work(&replayer.start(&preview, "ops", None).unwrap().unwrap(), |_| {});
        world.watch(Some(handler));
    };
    replay(0, &mended);
    assert_eq!(stale(&world), 0, "a replay of an older record is not newer");
    replay(2, &mended);
    assert_eq!(stale(&world), 1, "a replay of a newer one is");
    replay(1, &broken);
    assert_eq!(
        (world.count("replays:1"), stale(&world)),
        (1, 1),
        "a bounce lies after it, and is older all the same"
    );
}

#[test]
fn a_newer_record_in_the_middle_of_a_job_keeps_its_letter_open() {
    for skips in [false, true] {
        let (world, mut newer) = (World::failed(100), Some(order(200).with_key("o-70")));
        let job =
            world.work(&world.start(if skips { skipping(&world) } else { world.plan() }).unwrap(), |_| {
                world.fail(newer.take(), &mended);
            });
        assert_eq!((job.sent, job.released, job.failed), (99, u64::from(skips), u64::from(!skips)));
        assert_eq!(world.count("state:open key:o-70"), 1);
    }
}

#[test]
fn a_job_goes_on_with_its_previews_pass_and_an_accepted_risk_saves_it() {
    let world = World::failed(10);
    world.fail((100..6100).map(order), &mended);
    world.replay(world.at_once(), &mended);
    assert_eq!(world.broker.scanned(), 6010);

    let consumers = [(BILLING.0.into(), toml::from_str("accept = ['stale']").unwrap())].into();
    let world = written(Settings { consumers, ..Settings::default() }, 10, |_, _| {});
    world.fail((0..100).map(order), &mended);
    assert_eq!((world.preview(world.plan()).objection(&[]), world.broker.scanned()), (None, 10));
}

#[test]
fn what_the_pass_does_not_reach_is_stale_and_still_gets_its_original() {
    let mut settings = Settings::default();
    settings.replay.origin_timeout.0 = Duration::ZERO;
    let found = written(settings, 3, |_, letter| letter.record.value = Some("{}".into()));
    let found = found.preview(found.plan()).found;
    assert_eq!((found.risk_details[0].unchecked, found.differences[0].letters), (3, 3));
}

#[test]
fn a_letter_with_no_offset_is_checked_from_its_time() {
    let world = written(Settings::default(), 3, |_, letter| {
        let Some(Origin::Kafka(origin)) = &mut letter.origin else { unreachable!() };
        (origin.partition, origin.offset) = (None, None);
    });
    world.engine.ledger.clock().advance(TICK);
    world.fail([order(9).with_key("o-1")], &mended);
    assert_eq!((stale(&world), world.preview(world.plan()).found.unplaced), (1, 3));
}

#[test]
fn a_rewritten_key_hides_no_newer_record() {
    let world = written(Settings::default(), 3, |number, letter| {
        letter.record.key = (number > 0).then(|| format!("\"o-{number}\"").into())
    });
    world.fail([order(8).with_key("o-0"), order(9).with_key("o-1")], &mended);
    assert_eq!(stale(&world), 2);
}

fn loses_a_field(number: usize, letter: &mut Letter) {
    letter.record.value =
        Some(if number % 100 == 50 { "{}".into() } else { format!(r#"{{ "id": {number} }}"#).into() });
}

#[test]
fn originals_go_out_and_only_what_was_lost_is_a_difference() {
    let world = written(Settings::default(), 300, loses_a_field);
    let [difference] = &world.preview(world.plan()).found.differences[..] else { panic!() };
    assert_eq!((&difference.fields[..], difference.letters), (&["id".to_owned()][..], 3));
    world.replay(world.at_once(), &broken);
    assert!(
        world.sent().iter().map(|sent| sent.value.clone()).eq((0..300).map(|number| order(number).value))
    );

    let world = written(Settings::default(), 1, loses_a_field);
    world.replay(Plan { as_stored: true, ..world.plan() }, &mended);
    assert_eq!(world.sent()[0].value, Some(r#"{ "id": 0 }"#.into()));
}

#[test]
fn a_letter_whose_origin_is_gone_is_a_risk_only_for_a_consumer_that_rewrites() {
    for (count, risky) in [(50, 0), (51, 10)] {
        let world = written(Settings::default(), count, loses_a_field);
        world.broker.delete(TOPIC, 0..10);
        let found = world.preview(world.plan()).found;
        assert_eq!(
            (found.without_original, found.risk_details.iter().map(|detail| detail.letters).sum::<u64>()),
            (10, risky)
        );
        assert_eq!(world.preview(Plan { from_origin: true, ..world.plan() }).found.refused, 10);
    }
}

#[test]
fn kept_originals_outlast_the_origin_and_are_searched() {
    let pointer = |_, letter: &mut Letter| {
        (letter.record, letter.incomplete) = (Record::default(), Some(Incomplete::Pointer))
    };
    for write in [&loses_a_field as &dyn Fn(usize, &mut Letter), &pointer] {
        let world = written(Settings::default(), 60, write);
        let mut keeper = Keeper(world.engine.replayer());
        (0..3).for_each(|_| _ = keeper.step(&Stop::default()).unwrap());
        world.broker.delete(TOPIC, 0..60);
        assert_eq!([world.count(r#"":50}""#), world.count("key:o-50")], [1, 1]);
        assert_eq!(world.preview(world.plan()).objection(&[]), None);
        world.replay(world.at_once(), &mended);
        assert!(
            world.sent().iter().map(|sent| sent.value.clone()).eq((0..60).map(|number| order(number).value))
        );
    }
}

#[test]
fn nothing_that_a_mask_redacts_is_kept() {
    let masks = restante_formats::mask::Masks::new(
        vec![toml::from_str("from = 'value.id'\nredact = true").unwrap()],
        &[],
    );
    let world = written(Settings { masks, ..Settings::default() }, 60, |_, _| {});
    Keeper(world.engine.replayer()).step(&Stop::default()).unwrap();
    assert_eq!(world.count(r#"":50}""#), 0);
}

#[test]
fn a_preview_counts_letters_with_and_without_a_position_once_each() {
    let world = written(Settings::default(), 10, |number, letter| {
        if let (0..4, Some(Origin::Kafka(origin))) = (number, &mut letter.origin) {
            origin.offset = None;
        }
    });
    let found = world.preview(Plan { accept: [Risk::Stale].into(), ..world.plan() }).found;
    assert_eq!((found.letters, found.records, found.refused), (10, 10, 0));
}
