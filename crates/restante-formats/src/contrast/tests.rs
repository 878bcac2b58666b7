use restante_core::Record;
use serde_json::json;

use super::*;

fn order(number: usize, random: &mut fastrand::Rng) -> Value {
    let (lines, tenant) = (random.usize(1..4), ["acme", "globex", "hooli", "umbrella"][random.usize(..4)]);
    json!({
        "id": format!("o-{number}"),
        "ticket": number * 3,
        "at": 1_798_000_000_000 + number * 1000,
        "day": format!("2026-12-{:02}", 1 + number / 100),
        "customer": {"tenant": tenant, "zip": format!("{:05}", random.u32(..99_999))},
        "total": random.u32(1..900),
        "lines": Vec::from_iter((0..lines).map(|_| json!({"sku": format!("s-{}", random.u8(..)), "quantity": random.u8(1..6)}))),
    })
}

/// Of 1,200 orders, those that `fails`, which `spoil` changes.
fn explain(
    seed: u64,
    fails: impl Fn(usize, &mut fastrand::Rng) -> bool,
    spoil: impl Fn(&mut Value, &mut fastrand::Rng),
) -> Vec<Row> {
    let (mut random, mut sides) = (fastrand::Rng::with_seed(seed), [Vec::new(), Vec::new()]);
    for number in 0..1200 {
        let (mut order, has_failed) = (order(number, &mut random), fails(number, &mut random));
        if has_failed {
            spoil(&mut order, &mut random);
        }
        let record = Record::new(order.to_string()).with_key(format!("o-{number}"));
        sides[usize::from(!has_failed)]
            .push(Sample::of(&record).with("partition", Some(random.u8(..3).to_string())));
    }
    rows(&sides[0], &sides[1])
}

#[test]
fn a_planted_fault_of_each_kind_comes_first() {
    type Spoil = fn(&mut Value, &mut fastrand::Rng);
    let faults: [(Kind, &str, Value, Spoil); 7] = [
        (Kind::Value, "value.customer.tenant", json!("initech"), |order, _| {
            order["customer"]["tenant"] = json!("initech")
        }),
        (Kind::Missing, "value.lines.*.sku", json!(null), |order, _| {
            _ = order["lines"][0].as_object_mut().unwrap().remove("sku")
        }),
        (Kind::Missing, "value.customer", json!(null), |order, _| {
            _ = order.as_object_mut().unwrap().remove("customer")
        }),
        (Kind::Present, "value.gift", json!(null), |order, _| order["gift"] = json!({"wrap": true})),
        (Kind::Type, "value.total", json!("string"), |order, _| {
            order["total"] = order["total"].to_string().into()
        }),
        (Kind::Range, "value.total", json!("..-1"), |order, random| {
            order["total"] = json!(-random.i32(1..4))
        }),
        (Kind::Shape, "value.day", json!("99.99.9999"), |order, random| {
            order["day"] = format!("{}.12.2026", random.u8(10..30)).into()
        }),
    ];
    for (kind, path, value, spoil) in faults {
        let rows = explain(1, |_, random| random.u8(..20) == 0, spoil);
        assert_eq!(rows, [Row { path: path.into(), kind, value, share: 1.0, baseline: 0.0 }]);
    }
}

#[test]
fn random_failures_and_an_outage_have_no_row() {
    for seed in 0..12 {
        assert_eq!(
            explain(seed, |_, random| random.u16(..1000) < [5, 50, 500][seed as usize % 3], |_, _| {}),
            [],
            "seed {seed}"
        );
    }
    assert_eq!(explain(0, |number, _| number >= 1000, |_, _| {}), [], "ids and times are no findings");
}
