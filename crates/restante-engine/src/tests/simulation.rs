//! Seeded runs of failures, intake, replays, bounces and crashes at the fail points, against a model: the lists of what the
//! consumer has refused and has handled.

use std::collections::{BTreeSet, HashMap, HashSet};

use restante_adapters::testing::{Fault, Flaw};
use restante_core::fail_point::crash_at;
use restante_core::{Letter, State, replay};
use restante_ledger::{JobStatus, Lease, Query};

use super::{BILLING, Plan, TOPIC, World, order};
use crate::Settings;
use crate::replay::Risk;

const SEEDS: u64 = 24;
const STEPS: usize = 60;

struct Simulation {
    world: World,
    random: fastrand::Rng,
    orders: usize,
    /// The offsets of the records that the consumer refused.
    refused: BTreeSet<i64>,
    /// The letters whose replays it handled.
    handled: HashSet<String>,
    crashes: u64,
}

impl Simulation {
    fn consume(&mut self, most: usize, failing: f32) {
        let letters = self.world.broker.consume(BILLING, most, |record| {
            if self.random.f32() < failing {
                return Err(["no stock", "no card"][self.random.usize(..2)].into());
            }
            let id = record.header(replay::ID_HEADER).map(String::from_utf8_lossy);
            self.handled.extend(id.and_then(|id| Some(id.split_once('.')?.1.to_owned())));
            Ok(())
        });
        self.refused.extend(letters.iter().map(offset));
        // A writer that resends makes no second letter.
        let again = letters.first().filter(|_| self.random.bool()).cloned();
        self.world.broker.dead_letter(letters.into_iter().chain(again));
    }

    fn maybe(&mut self, points: &[&'static str]) -> Option<&'static str> {
        self.random.choice(points).copied().filter(|_| self.random.u8(..3) > 0)
    }

    fn crash_in<T>(&mut self, points: &[&'static str], work: impl FnOnce(&World) -> T) {
        let point = self.maybe(points);
        self.crashes += u64::from(crash_at(point, || work(&self.world)).is_none());
    }

    fn work(&mut self, lease: &Lease, point: Option<&'static str>) {
        let Self { world, .. } = &*self;
        let ended = crash_at(point, || world.work(lease, |_| world.broker.release()));
        let has_crashed = ended.is_none();
        // What a dead process had written to its socket arrives before its lease ends.
        world.broker.release();
        if ended.is_some_and(|job| job.status == JobStatus::Paused) {
            world.resume(lease);
        }
        world.engine.ledger.clock().advance(Lease::TERM);
        self.crashes += u64::from(has_crashed);
    }

    fn step(&mut self) {
        match self.random.u8(..8) {
            0 | 1 => {
                for _ in 0..self.random.usize(1..12) {
                    // Some keys come again.
                    let key = format!(
                        "o-{}",
                        if self.random.u8(..3) == 0 {
                            self.random.usize(..=self.orders)
                        } else {
                            self.orders
                        }
                    );
                    self.world.broker.produce(TOPIC, order(self.orders).with_key(key));
                    self.orders += 1;
                }
                let most = self.random.usize(1..30);
                self.consume(most, 0.6);
            }
            2 => self.consume(usize::MAX, 0.2),
            3 => self.crash_in(&["collect.read", "collect.stored"], World::collect),
            4 => self.crash_in(&["outcomes.proven", "collect.read"], |world| world.watch(None)),
            5 => self
                .world
                .broker
                .fail_next([Fault::LoseAnswer, Fault::Drop, Fault::Hold][self.random.usize(..3)]),
            _ => {
                let (canary, mut plan) =
                    (Some(self.random.u32(..4)).filter(|size| *size < 3), self.world.plan());
                plan.outcome_timeout.0 = super::TICK * 8;
                if let Some(lease) = self.world.orphan().or_else(|| {
                    self.world.start(Plan { skip: [Risk::Stale].into(), ..plan.with_canary(canary) })
                }) {
                    let point = self.maybe(&["replay.marked", "replay.sent", "replay.between-batches"]);
                    self.work(&lease, point);
                }
            }
        }
    }

    /// With no more faults, and a mended consumer.
    fn finish(&mut self) {
        loop {
            self.consume(usize::MAX, 0.0);
            self.world.watch(None);
            let Some(lease) = self.world.orphan() else { return };
            self.work(&lease, None);
        }
    }

    /// No replay follows a newer order of its key that had been handled, and whose record the job could have seen.
    fn audit_order(&self) -> Result<(), String> {
        let mut newest = HashMap::new();
        for (offset, record) in self.world.broker.records(TOPIC) {
            let number = serde_json::from_slice::<serde_json::Value>(record.value.as_ref().unwrap()).unwrap()
                ["id"]
                .as_u64();
            let known = newest.entry(record.key.clone()).or_insert(None);
            if record.header(replay::ID_HEADER).is_some() && *known > number {
                return Err(format!("stale: the replay at offset {offset} follows a newer order"));
            }
            *known = (*known).max(number.filter(|_| !self.refused.contains(&offset)));
        }
        Ok(())
    }

    fn audit(&self) -> Result<(), String> {
        let mut letters = Vec::new();
        let keep = |page| {
            letters.extend::<Vec<Letter>>(page);
            crate::Result::<()>::Ok(())
        };
        self.world
            .engine
            .ledger
            .letters()
            .scan(&Query::default(), restante_ledger::Order::Position, None, keep)
            .unwrap();
        let mut stored = Vec::from_iter(letters.iter().map(offset));
        stored.sort_unstable();
        if !stored.iter().eq(&self.refused) {
            return Err(format!("lost: {} failures have {} letters", self.refused.len(), stored.len()));
        }
        let sent = self.world.sent();
        let leads = sent
            .iter()
            .map(|record| record.header(replay::ID_HEADER).unwrap().rsplit(|byte| *byte == b'.').next());
        if leads.collect::<HashSet<_>>().len() != sent.len() {
            return Err("doubled: a letter was sent twice".into());
        }
        self.audit_order()?;
        let parents = HashSet::<_>::from_iter(letters.iter().filter_map(|letter| letter.parent));
        for letter in &letters {
            let id = letter.id.unwrap();
            let truth = match (self.handled.contains(&id.to_string()), parents.contains(&id)) {
                (true, _) => [State::Recovered; 2],
                (_, true) => [State::Bounced; 2],
                _ => [State::Open, State::Parked],
            };
            if !truth.contains(&letter.state) {
                return Err(format!(
                    "untrue: the letter of offset {} is {}, not {}",
                    offset(letter),
                    letter.state,
                    truth[0]
                ));
            }
        }
        Ok(())
    }
}

fn offset(letter: &Letter) -> i64 {
    letter.kafka_origin().unwrap().offset.unwrap()
}

/// Returns how many crashes it played.
fn simulate(seed: u64, flaw: Option<Flaw>) -> Result<u64, String> {
    let (world, random) = (World::new(Settings::default(), flaw), fastrand::Rng::with_seed(seed));
    let mut simulation = Simulation {
        world,
        random,
        orders: 0,
        refused: BTreeSet::new(),
        handled: HashSet::new(),
        crashes: 0,
    };
    (0..STEPS).for_each(|_| simulation.step());
    simulation.finish();
    simulation.audit().map(|()| simulation.crashes)
}

#[test]
fn nothing_is_lost_or_doubled_and_every_outcome_is_true() {
    let setting = |name| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let (first, wanted) = (setting("TEST_SEED"), setting("TEST_CRASHES"));
    let (mut seed, mut crashes) = (first, 0);
    while seed < first + SEEDS || crashes < wanted {
        crashes += simulate(seed, None).unwrap_or_else(|found| panic!("seed {seed}: {found}"));
        seed += 1;
    }
    println!("{crashes} crashes in the seeds {first}..{seed}");
    assert!(crashes >= SEEDS);
}

#[test]
fn it_catches_each_sabotage() {
    for (flaw, verdict) in [(Flaw::AcknowledgesBeforeStoring, "lost"), (Flaw::SendsBeforeMarking, "doubled")]
    {
        let is_caught = |seed| simulate(seed, Some(flaw)).is_err_and(|found| found.starts_with(verdict));
        assert!((0..SEEDS).any(is_caught), "{flaw:?}");
    }
}
