use std::time::Duration;

use restante_core::Record;

use super::{Handler, World, broken, order};
use crate::supervisor::Service;
use crate::{Settings, Stop};

fn with_rules(rules: &[&str]) -> World {
    let rules = rules.iter().map(|rule| toml::from_str(rule).unwrap()).collect();
    World::new(Settings { rules, ..Settings::default() }, None)
}

/// Lets this many minutes go by under `serve`.
fn serve(world: &World, minutes: u32, handler: Handler<'_>) {
    let mut rules = world.engine.rules();
    for _ in 0..minutes {
        world.engine.ledger.clock().advance(Duration::from_secs(60));
        rules.step(&Stop::default()).unwrap();
        if let Some(lease) = world.orphan() {
            world.work(&lease, |_| world.consume(handler));
        }
        world.consume(handler);
        world.collect();
    }
}

#[test]
fn a_rule_waits_as_it_is_told_and_ends_with_parked_letters() {
    let world = with_rules(&[
        "query = 'key:o-*'\nreplay = { after = ['90s', '10m'] }",
        "query = 'key:ping'\ndiscard = 'noise'",
    ]);
    world.fail((0..5).map(order).chain([Record::new("").with_key("ping")]), &broken);
    serve(&world, 1, &broken);
    assert_eq!((world.sent().len(), world.count("state:discarded")), (0, 1));
    serve(&world, 9, &broken);
    assert_eq!(world.sent().len(), 5);
    serve(&world, 30, &broken);
    assert_eq!((world.sent().len(), world.count("state:parked"), world.count("state:open")), (10, 5, 0));
}

#[test]
fn a_rule_sends_what_is_safe_and_tells_of_the_rest_until_that_is_dealt_with() {
    let world = with_rules(&["query = 'key:o-*'\nreplay = { after = ['1s'] }"]);
    let (ledger, mended) = (&world.engine.ledger, super::mended);
    let blocked = || {
        Vec::from_iter(
            ledger
                .blocked_rules()
                .list(ledger.clock().now())
                .unwrap()
                .into_iter()
                .map(|one| (one.risk, one.letters)),
        )
    };
    world.fail((0..20).map(order), &broken);
    world.fail([order(30).with_key("o-7")], &mended);
    serve(&world, 5, &mended);
    assert_eq!((world.sent().len(), blocked()), (19, vec![("stale".into(), 1)]));
    assert!(world.broker.scanned() < 100, "the stale letter is not previewed again and again");
    ledger.triage().discard(&restante_ledger::Query::parse("key:o-7").unwrap(), "ops", "stale").unwrap();
    serve(&world, 1, &mended);
    assert_eq!(blocked(), []);
}
