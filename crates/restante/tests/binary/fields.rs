//! Paths in queries and counts, text as people see it, and `explain` and `timeline` with no broker.

use serde_json::{Value, json};

use crate::support::{Desk, letter};

/// As JSON has it, and as someone types it.
pub(crate) const SPELLINGS: [(&str, &str); 5] = [
    (r"M\u00fc\u00dfig", "MÜSSIG"),
    (r"\u676d\u5dde", "杭州"),
    (r"https:\/\/shop.example\/cart", "https://Shop.example/cart"),
    (r"\u002B4915550100", "+4915550100"),
    (r"ann\u0040shop.example", "ANN@shop.example"),
];

on_both!(
    paths_select_and_count,
    a_path_that_no_letter_has_takes_none,
    escaped_text_is_found_as_it_is_typed,
    explain_compares_with_other_letters
);

fn order(n: u64) -> Value {
    let value = json!({
        "customer": {"id": format!("c-{}", n % 4), "tenant": if n < 30 { "initech" } else { "acme" }},
        "total": n * 10,
        "lines": [{"sku": "a"}, {"sku": format!("s-{}", n % 2)}],
        "inner": json!({"paid": n.is_multiple_of(10)}).to_string(),
        "coupon": (n == 7).then_some("x"),
    });
    let record = json!({"key": json!({"shop": n % 3}).to_string(), "value": value.to_string(), "headers": [{"name": "region", "value": if n < 6 { "eu" } else { "us" }}]});
    letter(
        n,
        json!({"record": record, "failure": {"message": if n < 30 { "no tenant" } else { "no stock" }}}),
    )
}

fn paths_select_and_count(desk: &Desk) {
    desk.import((0..60).map(order));
    let expected = [
        ("value.customer.id:c-1,C-2", 30),
        ("value.customer.id:c", 0),
        ("value.customer.tenant:ini* offset:..9", 10),
        ("value.total:100..190", 10),
        ("value.total:1e2", 1),
        ("value.lines.*.sku:s-1", 30),
        ("value.lines.0.sku:s-1", 0),
        ("value.inner.paid:true", 6),
        ("not:value.coupon:*", 59),
        ("key.shop:0 header.region:eu", 2),
    ];
    assert_eq!(expected.map(|(query, _)| (query, desk.count(query))), expected);
    assert_eq!(desk.by("value.lines.*.sku", ""), json!({"a": 60, "s-0": 30, "s-1": 30}));
    let both = desk.json("count --by value.customer.tenant,header.region");
    let rows = [("acme", "us", 30), ("initech", "us", 24), ("initech", "eu", 6)];
    assert_eq!(both, rows.map(|(tenant, region, count)| json!({"value": [tenant, region], "count": count})));
    assert_eq!(desk.json("letters value.customer.id:c-3 --all").len(), 15);
    assert_eq!(desk.one("discard value.total:..20 --reason small --yes")["discarded"], 3);
}

fn a_path_that_no_letter_has_takes_none(desk: &Desk) {
    desk.import((0..10).map(order));
    let commands = [
        "count value.custmer.id:c-1",
        "count --by value.custmer.id",
        "discard not:value.custmer.id:x --reason x --yes",
        "purge not:value.custmer.id:x --yes",
        "replay not:value.custmer.id:* --to out.jsonl --yes",
    ];
    commands.iter().for_each(|command| desk.fails(2, command, "the nearest are value.customer.id"));
    desk.write(
        "restante.toml",
        "retention = [{ query = 'state:open not:value.custmer.id:x', after = '0s' }]",
    );
    desk.fails(2, "retention", "the nearest are value.customer.id");
    assert_eq!(desk.count("state:open"), 10);
}

fn escaped_text_is_found_as_it_is_typed(desk: &Desk) {
    desk.import((0..).zip(SPELLINGS).map(|(n, (written, _))| {
        letter(n, json!({"record": {"value": format!(r#"{{"to":"{written}"}}"#)}}))
    }));
    for (n, (_, typed)) in SPELLINGS.iter().enumerate() {
        for query in [format!("'\"{typed}\"'"), format!("'value.to:\"{typed}\"'")] {
            assert_eq!(desk.one(&format!("letters {query}"))["origin"]["offset"], n, "{query}");
        }
    }
}

fn explain_compares_with_other_letters(desk: &Desk) {
    desk.import((0..60).map(order));
    let cause = desk.one("letters offset:0")["cause"].clone();
    let row = json!({"path": "value.customer.tenant", "kind": "value", "value": "initech", "share": 1.0, "baseline": 0.0});
    assert_eq!(desk.json(&format!("explain {cause}")), [row]);
    desk.fails(
        0,
        &format!("explain {cause}"),
        "Compared 30 letters with 30 other letters of their consumer, since no Kafka",
    );
    let line = "all have customer.tenant = initech; no other letter has";
    assert!(desk.run(&format!("explain {cause}")).contains(line));
    assert_eq!(desk.json(r#"timeline '{"shop":1}'"#).len(), 20);

    desk.write("restante.toml", "mask = [{ from = 'value.customer.tenant' }]");
    assert_eq!(desk.json(&format!("explain {cause}")), [json!(null); 0]);
}
