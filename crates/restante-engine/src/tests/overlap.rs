//! Replays to a queue that are large enough to go in overlapping halves.

use std::collections::HashSet;

use restante_adapters::testing::Fault;
use restante_core::Origin;
use restante_core::fail_point::crash_at;
use restante_ledger::{JobStatus, Lease};

use super::{BILLING, Plan, TOPIC, World, broken, order};
use crate::replay::{Renewal, Risk, Worker};
use crate::{Settings, Stop};

const ALL: usize = 7000;
/// The batches that come before the first of full size.
const GROWING: u64 = 256 + 512 + 1024 + 2048;

/// Runs `then` on a job whose batches have grown, and works on it to its end.
fn replay(then: impl FnOnce(&World, &Lease, &mut dyn FnMut() -> bool)) -> (World, restante_ledger::Job) {
    let (world, renewal, stop) = (World::new(Settings::default(), None), Renewal::default(), Stop::default());
    world.broker.act_as_queue();
    (0..ALL).for_each(|number| _ = world.broker.produce(TOPIC, order(number)));
    let mut letters = world.broker.consume(BILLING, ALL, broken);
    for letter in &mut letters {
        if let Some(Origin::Kafka(origin)) = &mut letter.origin {
            origin.offset = None;
        }
    }
    world.broker.dead_letter(letters);
    world.collect();
    let lease = world.start(Plan { accept: [Risk::Stale].into(), ..world.at_once() }).unwrap();
    let mut worker = Worker::new(world.engine.replayer(), &lease, &renewal).unwrap();
    let mut step = || worker.step(&world.job(&lease), &stop).is_ok();
    while world.job(&lease).sent < GROWING {
        assert!(step());
    }
    then(&world, &lease, &mut step);
    drop(worker);
    let job = world.work(&lease, |_| {});
    (world, job)
}

fn keys(world: &World) -> Vec<restante_core::Bytes> {
    Vec::from_iter(world.sent().into_iter().map(|record| record.key.unwrap()))
}

#[test]
fn halves_go_once_and_in_order() {
    let (world, job) = replay(|world, lease, step| {
        assert!(step());
        assert_eq!(world.job(lease).sent, ALL as u64, "one step has sent more than a batch");
    });
    assert!(keys(&world).into_iter().eq((0..ALL).map(|number| format!("o-{number}"))));
    assert_eq!((job.status, job.unverified, world.count("state:replayed")), (JobStatus::Done, 0, ALL as u64));
}

#[test]
fn a_crash_leaves_two_halves_in_doubt_and_loses_neither() {
    let (world, job) = replay(|_, _, step| assert!(crash_at(Some("replay.sent"), step).is_none()));
    let keys = keys(&world);
    assert_eq!((HashSet::<_>::from_iter(&keys).len(), keys.len()), (ALL, ALL + 1250));
    assert_eq!((job.status, job.sent, job.unverified), (JobStatus::Done, ALL as u64, 2500));
}

#[test]
fn a_half_with_no_answer_is_in_doubt_and_the_one_before_it_is_not() {
    let (world, job) = replay(|world, lease, step| {
        world.broker.fail_after(1, Fault::LoseAnswer);
        assert!(!step());
        assert_eq!(world.job(lease).sent, GROWING + 1250);
    });
    let (keys, after) = (keys(&world), ALL as u64 - GROWING - 1250);
    assert_eq!((HashSet::<_>::from_iter(&keys).len(), keys.len()), (ALL, ALL + 1250));
    assert_eq!((job.status, job.sent, job.unverified), (JobStatus::Done, ALL as u64, after));
}
