//! The input is a query.

use restante_ledger::{Error, Query};

use crate::dialects;
use crate::ledger::Scratch;

const SEEDS: [&str; 8] = [
    r#"topic:*orders* state:open,parked since:24h not:type:*Timeout* "no answer""#,
    r#"key:ord1*,"a \"b\"" partition:0..1 offset:..9 replays:0"#,
    "day:2026-12-25+08:00,today,yesterday",
    "since:2026-12-01T08:00+01:00 until:1d2h",
    "not:cause:3fa8 not:consumer:billing stage:handle dlt:error.*",
    "tier:gold not:label.tier:s* not:trace_id:03* not:replay:a1",
    "not:v1pfg00000024r4guj2jdvc0p4 not:id:x not:cluster:prod not:schema:a not:file:*.log",
    "gateway not:host:a not:version:1.*",
];

thread_local! {
    static LEDGER: Scratch = {
        let labelled = |record| {
            let mut letter = dialects::read(record);
            letter.labels.insert("tier".into(), "gold".into());
            letter
        };
        let scratch = Scratch::new();
        scratch.engine.intake().take_in(dialects::samples().step_by(4).map(labelled).collect()).unwrap();
        scratch
    };
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    SEEDS.map(Vec::from).into()
}

pub(crate) fn check(input: &[u8]) {
    LEDGER.with(|scratch| {
        let (text, ledger) = (String::from_utf8_lossy(input), &scratch.engine.ledger);
        let counted = Query::parse(&text).and_then(|query| Ok((ledger.counts().total(&query)?, query)));
        if matches!(counted, Err(Error::Query(_))) {
            return;
        }
        // Counts and causes come from tallies where they can, and a list never does.
        let (count, query) = counted.unwrap();
        assert_eq!(scratch.letters(&query).len() as u64, count);
        assert_eq!(ledger.causes().list(&query).unwrap().iter().map(|cause| cause.total).sum::<u64>(), count);
    });
}
