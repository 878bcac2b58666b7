//! The input is a file for `restante import`.

use restante_core::Letter;
use restante_ledger::Query;

use crate::dialects;
use crate::ledger::Scratch;

const WRITTEN_BY_USERS: &str = concat!(
    r#"{"record":{"value":{"base64":"/wA="}},"failure":{"message":"no"}}"#,
    "\r\n\r\n",
    r#"{"format":1,"state":"discarded","replays":2,"repeats":7,"parent":"v1pfg00000024r4guj2jdvc0p4","labels":{"a":"b"},"#,
    r#""record":{"key":null,"value":"","headers":[{"name":"a","value":null}]},"trace_id":"4bf9","incomplete":"cut","#,
    r#""origin":{"kind":"file","path":"app.log","line":3,"offset":15},"stored_at":"2026-12-25T08:00:01Z","#,
    r#""failure":{"message":"no","trace":"a.B: no\n\tat a.B.c(B.java:1)\n","failed_at":"2026-12-25T08:00:00Z"}}"#,
);

thread_local! {
    /// Spares a new ledger for a file that has no letter.
    static EMPTY: Scratch = Scratch::new();
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let exported = dialects::samples().step_by(5).map(|record| serde_json::to_vec(&dialects::read(record)));
    exported.map(Result::unwrap).chain([WRITTEN_BY_USERS.into()]).collect()
}

pub(crate) fn check(input: &[u8]) {
    if input.starts_with(b"\xff\xfe") || input.starts_with(b"\xfe\xff") {
        return EMPTY
            .with(|empty| assert!(empty.engine.intake().import(input, "-", "ops", |_, _| ()).is_err()));
    }
    let lines =
        input.split(|byte| *byte == b'\n').map(|line| line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line));
    let lines = Vec::from_iter(lines.map(|line| str::from_utf8(line).map_or("not UTF-8", str::trim)));
    let objects = lines.iter().filter(|line| line.starts_with('{'));
    let given: Vec<Letter> = objects.filter_map(|line| serde_json::from_str(line).ok()).collect();

    let import = |scratch: &Scratch| {
        let mut refused = 0;
        let stored = scratch.engine.intake().import(input, "-", "ops", |_, _| refused += 1).unwrap();
        assert_eq!(refused + given.len(), lines.iter().filter(|line| !line.is_empty()).count());
        let kept = scratch.letters(&Query::default());
        assert_eq!([stored.new, stored.new + stored.repeats], [kept.len() as u64, given.len() as u64]);
        for kept in kept {
            let is_same = |given: &Letter| {
                (&given.record, &given.origin, &given.found_at, &given.failure.trace)
                    == (&kept.record, &kept.origin, &kept.found_at, &kept.failure.trace)
            };
            assert!(given.iter().any(is_same), "{kept:?}");
        }
    };
    if given.is_empty() { EMPTY.with(import) } else { import(&Scratch::new()) }
}
