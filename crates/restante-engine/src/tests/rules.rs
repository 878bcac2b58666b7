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
