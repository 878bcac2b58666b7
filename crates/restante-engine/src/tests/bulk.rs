//! Changes of more letters than one transaction takes.

use restante_core::fail_point::crash_at;
use restante_ledger::{JobStatus, Lease, Query};

use super::{TOPIC, World, broken, mended, order};
use crate::Stop;
use crate::replay::{Renewal, Worker};

/// More than two steps.
const MANY: usize = 4100;

impl World {
    fn outlast_leases(&self) {
        self.engine.ledger.clock().advance(Lease::TERM * 2);
    }
}

#[test]
fn a_crash_between_steps_leaves_true_numbers_and_no_letter_held() {
    let world = World::failed(MANY);
    let (ledger, open) = (&world.engine.ledger, Query::parse("state:open").unwrap());
    assert!(crash_at(Some("triage.stepped"), || ledger.triage().discard(&open, "ops", "noise")).is_none());
    assert_eq!(
        (world.count("state:discarded"), ledger.audit().entries(&Default::default(), 1).unwrap()[0].letters),
        (2000, Some(2000))
    );
    assert_eq!(ledger.triage().restore(&Query::parse("state:discarded").unwrap(), "ops").unwrap(), 2000);

    assert!(crash_at(Some("replay.claiming"), || world.start(world.at_once())).is_none());
    assert_eq!(world.count("state:replaying"), 4000);
    world.outlast_leases();
    let job = world.job(&world.orphan().unwrap());
    assert_eq!(
        (job.status, job.released, world.count("state:open")),
        (JobStatus::Cancelled, 4000, MANY as u64)
    );

    let lease = world.start(world.at_once()).unwrap();
    assert!(
        crash_at(Some("replay.released"), || ledger.replays().set_status(
            &lease.job,
            JobStatus::Cancelled,
            "ops",
            None
        ))
        .is_none()
    );
    assert_eq!(world.count("state:replaying"), 100);
    world.outlast_leases();
    assert_eq!(
        (world.job(&world.orphan().unwrap()).released, world.count("state:open")),
        (MANY as u64, MANY as u64)
    );
    assert!(world.orphan().is_none() && world.sent().is_empty() && world.count("replay:*") == 0);
}

#[test]
fn two_replays_that_start_together_do_not_share_the_letters() {
    let world = World::failed(MANY);
    let preview = world.preview(world.at_once());
    let leases = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| world.engine.replayer().start(&preview, "ops", None).unwrap()))
            .map(|start| start.join().unwrap())
    });
    let [lease] = &Vec::from_iter(leases.into_iter().flatten())[..] else { panic!("there is not one job") };
    assert_eq!(world.work(lease, |_| {}).sent, MANY as u64);
    let numbers = world.sent().into_iter().map(|record| record.key.unwrap());
    assert!(numbers.eq((0..MANY).map(|number| format!("o-{number}"))), "each once, in order");

    world.watch(Some(&|record| {
        if record.key.as_ref().unwrap().ends_with(b"7") { broken(record) } else { mended(record) }
    }));
    let job = world.job(lease);
    assert_eq!(
        [job.recovered, job.bounced, world.count("state:recovered"), world.count("replays:1")],
        [3690, 410, 3690, 410]
    );
}

#[test]
fn a_batch_that_was_prepared_ahead_is_checked_for_newer_records_before_it_is_sent() {
    let (world, renewal, stop) = (World::failed(9000), Renewal::default(), Stop::default());
    let lease = world.start(world.at_once()).unwrap();
    let mut worker = Worker::new(world.engine.replayer(), &lease, &renewal).unwrap();
    // Batches grow to their full size, and from then on the next is prepared ahead.
    while world.job(&lease).sent < 5000 {
        assert!(worker.step(&world.job(&lease), &stop).unwrap().is_some());
    }
    let overtaken = usize::try_from(world.job(&lease).sent).unwrap() + 7;
    world.broker.produce(TOPIC, order(overtaken));
    while worker.step(&world.job(&lease), &stop).unwrap().is_some() {}

    let others = (0..9000).filter(|number| *number != overtaken).map(|number| format!("o-{number}"));
    assert!(world.sent().into_iter().map(|record| record.key.unwrap()).eq(others), "each once, in order");
    assert_eq!(
        (world.count("state:replayed"), world.count(&format!("state:open key:o-{overtaken}"))),
        (8999, 1)
    );
}
