//! No row is missed, and none is a letter twice.

mod memory;

use std::time::Duration;

use memory::{LATE, World};
use restante_core::lock;
use restante_ledger::Query;

use super::order::{Mark, Order};
use super::{Database, Settings};
use crate::Broker;

const SECOND: Mark = 1_000_000;

fn now(world: &World) -> Mark {
    world.ledger.clock().now().as_microsecond().into()
}

#[test]
fn a_row_behind_the_position_is_found_until_it_is_too_late() {
    let world = World::by(Order::Number);
    world.add((1..=1000).filter(|id| ![5, 6, 7, 999].contains(id)), "a");
    assert_eq!(world.collect(), 996);
    // As many rows as before, and other ones.
    world.state().rows.remove(0);
    world.add([5], "a");
    assert_eq!(world.collect(), 1);

    // No collector ran in that time, so nothing has settled.
    world.ledger.clock().advance(LATE * 9);
    world.add([6], "a");
    assert_eq!(world.collect(), 1);
    world.settle();
    world.add([7, 999], "a");
    assert_eq!(world.collect(), 1, "only the newest rows are watched for good");
}

#[test]
fn ties_and_equal_rows_are_letters_of_their_own() {
    let world = World::by(Order::Time);
    let time = now(&world);
    world.state().rows.extend((0..5400).map(|n| (time, format!("{}", n / 2))));
    assert_eq!(world.collect(), 5400);
    world.settle();
    world.state().rows.swap_remove(0);
    world.state().rows.extend([(time, "2".into()), (time, "other".into())]);
    assert_eq!(world.collect(), 2);
}

#[test]
fn wild_ids_and_clocks_hide_no_rows() {
    let world = World::by(Order::Number);
    world.add((1..=300).chain([999_999]), "a");
    for next in [301, 601, 901] {
        world.collect();
        world.settle();
        world.add(next..next + 300, "a");
        assert_eq!(world.collect(), 300);
    }

    let world = World::by(Order::Time);
    world.add((0..500).map(|n| now(&world) + 86_400 * SECOND + n), "tomorrow");
    world.collect();
    world.settle();
    world.add([now(&world)], "today");
    assert_eq!(world.collect(), 1);
}

#[test]
fn a_table_that_starts_again_at_1_is_read_again() {
    for (is_settled, rows) in
        [false, true].into_iter().flat_map(|one| [3, 450, 500, 900].map(|rows| (one, rows)))
    {
        let world = World::by(Order::Number);
        world.add(1..=500, "old");
        world.collect();
        is_settled.then(|| world.settle());
        world.state().rows.clear();
        world.add(1..=rows, "new");
        assert_eq!(Mark::from(world.collect()), rows, "{is_settled}");
    }
}

#[test]
fn it_may_start_again_between_any_two_queries() {
    for queries in 0..8 {
        let world = World::by(Order::Number);
        world.add(1..=300, "old");
        world.collect();
        world.settle();
        world.add([301], "last");
        world.state().change = Some((queries, (1..=301).map(|id| (id, format!("new {id}"))).collect()));
        (0..2).for_each(|_| _ = world.collect());
        let letters = world.ledger.counts().total(&Query::parse("new").unwrap()).unwrap();
        assert!(world.state().change.is_none());
        assert_eq!(letters, 301, "{queries}");
    }
}

#[test]
fn the_same_row_in_a_table_that_was_seen_empty_is_a_new_failure_unless_it_has_the_same_time() {
    for (order, again) in [(Order::Number, 1), (Order::Time, 0)] {
        let world = World::by(order);
        let id = now(&world);
        world.add([id], "a");
        assert_eq!(world.collect(), 1);
        world.state().rows.clear();
        assert_eq!(world.collect(), 0);
        world.add([id], "a");
        assert_eq!([world.collect(), world.collect()], [again, 0]);
    }
}

#[test]
fn deleted_rows_bring_back_no_letter_that_the_ledger_has_forgotten() {
    let mut world = World::by(Order::Number);
    world.add(1..=2000, "a");
    world.collect();
    world.settle();
    world.forget_letters();
    world.state().rows.retain(|(id, _)| id % 10 != 0 && *id < 1850);
    world.add([2001], "a");
    assert_eq!(world.collect(), 1);
}

#[test]
fn other_fields_make_no_row_a_letter_again() {
    let mut world = World::by(Order::Number);
    world.add(1..=800, "a");
    world.collect();
    world.with_fields("value = 'payload'\nkey = 'n'\nconsumer = 'payload'");
    world.state().rows.retain(|(id, _)| id % 10 != 0);
    world.add([801], "a");
    assert_eq!(world.collect(), 1);
}

#[test]
fn an_idle_look_is_one_query_for_few_rows_and_tells_how_far_it_has_come() {
    let world = World::by(Order::Number);
    world.add(1..=10_000, "a");
    world.collect();
    world.settle();
    let mut inbox = world.follow();
    world.drain(&mut *inbox);
    let asked = world.ledger.clock().now();
    let is_collected = |table| world.table.is_collected(&world.ledger, table, asked).unwrap();
    assert_eq!([is_collected("failed"), is_collected("other")], [false, true]);
    for _ in 0..6 {
        world.ledger.clock().advance(Duration::from_secs(5));
        let mut state = world.state();
        (state.queries, state.rows_sent) = (0, 0);
        drop(state);
        world.drain(&mut *inbox);
        let state = world.state();
        assert!(state.queries == 1 && state.rows_sent <= 200, "{} {}", state.queries, state.rows_sent);
    }
    assert!(is_collected("failed"));
}

#[test]
fn late_commits_deletes_and_crashes_leave_one_letter_for_each_row() {
    for (seed, order) in (0..6).zip([Order::Number, Order::Time].into_iter().cycle()) {
        let (world, mut random) = (World::by(order), fastrand::Rng::with_seed(seed));
        let (mut inbox, mut open, mut written) = (world.follow(), Vec::new(), 0);
        for _ in 0..150 {
            world.ledger.clock().advance(Duration::from_secs(random.u64(..30)));
            let time = now(&world);
            for _ in 0..random.u8(..20) {
                written += 1;
                let commits_at = time + SECOND * random.choice([0, 0, 20, 400]).unwrap();
                open.push((
                    commits_at,
                    (if order == Order::Time { time } else { written.into() }, written.to_string()),
                ));
            }
            world.state().rows.extend(open.extract_if(.., |(at, _)| *at <= time).map(|(_, row)| row));
            match random.u8(..10) {
                0 => {
                    world.poll(&mut *inbox, false);
                    inbox = world.follow();
                }
                // A row that is deleted before it is read is no letter.
                1 => {
                    world.collect();
                    world.state().rows.retain(|_| random.u8(..4) > 0);
                }
                _ => (0..random.u8(..6)).for_each(|_| _ = world.poll(&mut *inbox, true)),
            }
        }
        world.state().rows.extend(open.into_iter().map(|(_, row)| row));
        world.collect();
        assert_eq!(lock(&world.total).new, written, "{seed}");
    }
}

#[test]
fn a_wrong_table_is_refused_without_its_password() {
    for (text, saying) in [
        ("database = 'sqlite://u:hush@h/d'", "a postgres://"),
        ("database = 'postgres://u:hush@h:port/d'", "not valid"),
        ("database = 'postgres://u:hush@h/d'\nfields = { message = 'error' }", "needs `value`"),
        ("database = 'postgres://u:hush@h/d'\nfields = { payload = 'p' }", "`value`"),
        ("database = 'postgres://u:hush@h/d'\nlate = 'soon'", "soon"),
        ("database = 'mysql://u:hush@h'", "mysql"),
        ("database = 'mysql://u:1/hush@h/d'", "mysql"),
        ("database = 'mongodb://u:1/hush@h/d'", "mongodb"),
    ] {
        let error =
            toml::from_str::<Settings>(&format!("table = 't'\n{text}")).unwrap_err().message().to_owned();
        assert!(error.contains(saying) && !error.contains("hush"), "{text}: {error}");
    }
    let database = Database::try_from("jdbc:postgresql://u:hush@h/d".to_owned()).unwrap();
    assert_eq!(format!("{database:?}"), "postgres://h:5432/d");
}
