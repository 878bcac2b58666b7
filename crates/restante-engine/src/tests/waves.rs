//! A replay with no flags, and the evidence that lets it go on.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use restante_adapters::target::Members;
use restante_core::{Failure, KafkaOrigin, Letter, Origin, Record};
use restante_ledger::{Job, JobStatus, Query};

use super::{BILLING, Plan, TOPIC, World, broken, mended, order};
use crate::Settings;

fn number(record: &Record) -> u64 {
    serde_json::from_slice::<serde_json::Value>(record.value.as_ref().unwrap()).unwrap()["id"]
        .as_u64()
        .unwrap()
}

fn assert_names_cause(world: &World, job: &Job, message: &str) {
    let causes = world.engine.ledger.causes().list(&Query::default()).unwrap();
    let cause = causes.iter().find(|cause| cause.message.as_deref() == Some(message)).unwrap();
    assert!(job.note.as_ref().unwrap().contains(&format!("of the cause {}", cause.id)), "{:?}", job.note);
}

/// Each hundred orders fail for a reason of their own.
fn by_hundreds(record: &Record) -> Result<(), String> {
    Err(["no stock", "no card", "no address", "no tax", "no price", "no name", "no time"]
        [number(record) as usize / 100]
        .into())
}

#[test]
fn a_broken_consumer_gets_five_and_the_halt_names_the_cause() {
    let world = World::failed(500);
    let job = world.replay(world.plan(), &broken);
    assert_eq!(
        (job.status, job.sent, job.bounced, world.count("state:open")),
        (JobStatus::Halted, 5, 5, 500)
    );
    assert_names_cause(&world, &job, "no stock");
}

#[test]
fn waves_grow_tenfold_with_what_has_recovered() {
    let (world, mut waves) = (World::failed(1000), BTreeSet::new());
    let job = world.work(&world.start(world.plan()).unwrap(), |job| {
        waves.insert(job.sent);
        world.consume(&mended);
    });
    assert_eq!((Vec::from_iter(waves), job.sent, job.status), (vec![5, 55, 605], 1000, JobStatus::Done));
}

#[test]
fn a_consumer_that_breaks_after_the_canary_gets_one_wave_more() {
    let world = World::failed(1000);
    let job = world.replay(world.plan(), &|record| if number(record) < 5 { Ok(()) } else { broken(record) });
    assert_eq!((job.status, job.sent, job.recovered), (JobStatus::Halted, 55, 5));
}

#[test]
fn the_canary_tries_each_cause_at_any_rate() {
    for rate in [None, NonZeroU32::new(1)] {
        let world = World::new(Settings::default(), None);
        world.fail((0..700).map(order), &by_hundreds);
        let job = world.replay(Plan { rate, ..world.plan() }, &|record| {
            if number(record) < 600 { Ok(()) } else { by_hundreds(record) }
        });
        assert_eq!(
            BTreeSet::from_iter(world.sent().iter().map(number)),
            (0..7).map(|cause| cause * 100).collect()
        );
        assert_eq!((job.status, job.recovered), (JobStatus::Halted, 6));
        assert_names_cause(&world, &job, "no time");
    }
}

#[test]
fn a_keys_letters_keep_their_order_through_a_canary_and_its_bounces() {
    let world = World::new(Settings::default(), None);
    world
        .fail([0, 1, 100, 101, 200, 201, 202, 203].map(|number| order(number).with_key("one")), &by_hundreds);
    assert_eq!(world.replay(world.plan(), &by_hundreds).bounced, 5);
    assert_eq!(world.replay(world.plan(), &mended).recovered, 8);
    assert_eq!(
        Vec::from_iter(world.sent().iter().map(number)),
        [0, 1, 100, 101, 200, 0, 1, 100, 101, 200, 201, 202, 203]
    );
}

#[test]
fn offsets_that_move_while_a_group_has_no_member_are_no_evidence() {
    let world = World::failed(20);
    world.broker.set_members(BILLING.0, Members::None);
    assert!(world.preview(world.plan()).found.groups[0].is_down);
    let lease = world.start(world.plan()).unwrap();
    assert!(world.work(&lease, |_| {}).note.unwrap().contains("the group billing has no member"));
    world.resume(&lease);
    let mut looks = 0;
    let job = world.work(&lease, |_| {
        world.consume(&mended);
        looks += 1;
        // The consumer starts right after the reset.
        world.broker.set_members(BILLING.0, if looks > 1 { Members::Some } else { Members::None });
    });
    assert_eq!(
        (job.status, job.reset, job.recovered, world.count("state:replayed")),
        (JobStatus::Paused, 5, 0, 5)
    );

    world.resume(&lease);
    world.work(&lease, |_| world.consume(&mended));
    world.watch(Some(&mended));
    assert_eq!([world.count("state:recovered"), world.count("state:replayed")], [15, 5]);
    assert_eq!(world.engine.ledger.triage().restore(&Query::default(), "ops").unwrap(), 5);
}

#[test]
fn commits_count_from_a_group_that_never_joins_and_from_a_member_that_leaves() {
    let world = World::failed(8);
    world.broker.set_members(BILLING.0, Members::NeverAny);
    assert_eq!(world.replay(world.plan(), &mended).recovered, 8);

    let (world, mut looks) = (World::failed(3), 0);
    let job = world.work(&world.start(world.plan().with_canary(Some(3))).unwrap(), |_| {
        looks += 1;
        if looks == 2 {
            world.consume(&mended);
            world.broker.set_members(BILLING.0, Members::None);
        }
    });
    assert_eq!(job.recovered, 3);
}

/// From a writer that names only the topic.
fn bare(record: Record) -> Letter {
    let (mut letter, mut origin) =
        (Letter::new("mailer", record, Failure::new("no stock")), KafkaOrigin::default());
    origin.topic = Some(TOPIC.into());
    letter.origin = Some(Origin::Kafka(origin));
    letter
}

#[test]
fn with_no_group_to_read_a_quiet_wave_lets_the_next_go_and_an_equal_letter_is_a_bounce() {
    let world = World::new(Settings::default(), None);
    world.broker.dead_letter((0..60).map(order).map(bare));
    world.collect();
    let mut bounced = 0;
    let job = world.work(&world.start(world.plan()).unwrap(), |_| {
        let spaced = |record: &Record| {
            bare(
                Record::new(format!(r#"{{ "id": {} }}"#, number(record)))
                    .with_key(record.key.clone().unwrap()),
            )
        };
        world.broker.dead_letter(
            world.sent()[bounced..].iter().map(spaced).inspect(|_| bounced += 1).collect::<Vec<_>>(),
        );
    });
    assert_eq!((job.status, job.bounced, world.count("replays:1")), (JobStatus::Halted, 5, 5));

    let job = world.work(&world.start(world.plan()).unwrap(), |_| {});
    assert_eq!(
        (job.status, job.quiet, job.recovered, world.count("state:replayed")),
        (JobStatus::Done, 55, 0, 60)
    );
}

#[test]
fn a_jobs_progress_has_its_waves_its_outcomes_over_time_and_its_bounces() {
    use crate::replay::progress;
    let world = World::failed(200);
    let job = world
        .replay(world.plan(), &|record| if number(record) == 199 { Err("no card".into()) } else { Ok(()) });
    let history = world.engine.ledger.replays().history(&job.id).unwrap();
    let waves = progress::waves(&history, &world.plan());
    assert_eq!(
        Vec::from_iter(waves.iter().map(|wave| (wave.sent, wave.recovered, wave.bounced))),
        [(5, 5, 0), (50, 50, 0), (145, 144, 1)]
    );
    let outcomes = progress::outcomes(&history, None);
    assert_eq!(
        [&outcomes.sent, &outcomes.recovered, &outcomes.bounced].map(|totals| totals.last()),
        [200, 199, 1].each_ref().map(Some)
    );
    assert!(outcomes.sent[0] < 200 && outcomes.sent.is_sorted());
    assert_eq!(
        [world.count(&format!("bounce_of:{} card state:open", job.id)), world.count("bounce_of:*")],
        [1, 1]
    );
}
