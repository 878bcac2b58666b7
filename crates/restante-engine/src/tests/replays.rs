//! Sends and their outcomes.

use std::num::NonZeroU32;

use restante_adapters::testing::Fault;
use restante_ledger::JobStatus;

use super::{BILLING, Plan, World, broken, mended};

fn with_canary(world: &World, size: u32) -> Plan {
    world.plan().with_canary(Some(size))
}

#[test]
fn a_canary_halts_a_replay_to_a_broken_consumer_and_lets_one_to_a_mended_one_go() {
    let world = World::failed(300);
    let job = world.replay(with_canary(&world, 10), &broken);
    assert_eq!((job.status, job.sent, job.bounced, job.released), (JobStatus::Halted, 10, 10, 290));
    assert_eq!([world.count("state:open"), world.count("replays:1")], [300, 10]);
    let job = world.replay(with_canary(&world, 10), &mended);
    assert_eq!((job.status, job.recovered, world.sent().len()), (JobStatus::Done, 300, 310));
}

#[test]
fn a_canary_pauses_while_its_consumer_is_down() {
    let world = World::failed(50);
    let lease = world.start(with_canary(&world, 3)).unwrap();
    let job = world.work(&lease, |_| {});
    assert_eq!((job.status, job.sent, world.count("state:replaying")), (JobStatus::Paused, 3, 47));
    world.resume(&lease);
    assert_eq!(world.work(&lease, |_| world.consume(&mended)).sent, 50);
}

#[test]
fn a_running_job_halts_when_its_letters_come_back() {
    let world = World::failed(200);
    let job = world.replay(Plan { rate: NonZeroU32::new(10), ..with_canary(&world, 0) }, &broken);
    assert_eq!((job.status, job.sent, job.released), (JobStatus::Halted, 10, 190));
}

#[test]
fn a_letter_recovers_only_once_the_collector_has_caught_up() {
    let world = World::failed(2);
    world.work(&world.start(world.plan()).unwrap(), |_| {});
    world.consume(&|record| if record.key == Some("o-1".into()) { broken(record) } else { Ok(()) });
    let mut outcomes = world.engine.outcomes(None);
    for _ in 0..10 {
        crate::supervisor::Service::step(&mut outcomes, &crate::Stop::default()).unwrap();
        world.engine.ledger.clock().advance(super::TICK * 10);
    }
    assert_eq!(world.count("state:replayed"), 2);
    world.watch(None);
    assert_eq!([world.count("state:recovered key:o-0"), world.count("state:bounced key:o-1")], [1, 1]);
}

#[test]
fn a_late_bounce_overrides_recovered() {
    let world = World::failed(1);
    let lease = world.start(world.plan()).unwrap();
    world.work(&lease, |_| {});
    let late = world.broker.consume(BILLING, 1, broken);
    world.watch(None);
    assert_eq!(world.job(&lease).recovered, 1);
    world.broker.dead_letter(late);
    world.collect();
    assert_eq!(
        [world.job(&lease).recovered, world.job(&lease).bounced, world.count("state:bounced")],
        [0, 1, 1]
    );
}

#[test]
fn a_batch_with_no_answer_arrives_once_whatever_became_of_it() {
    for fault in [Fault::LoseAnswer, Fault::Drop, Fault::Hold] {
        let (world, mut waits) = (World::failed(20), 0);
        world.broker.fail_next(fault);
        let job = world.work(&world.start(with_canary(&world, 0)).unwrap(), |_| {
            waits += 1;
            // Late, and still within its sender's term.
            if waits == 15 {
                world.broker.release();
            }
        });
        world.broker.release();
        assert_eq!((job.sent, job.unverified, world.sent().len()), (20, 0, 20), "{fault:?}");
    }
}
