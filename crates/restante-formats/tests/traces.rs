//! The root and the frame of traces in each language.
#![allow(clippy::unwrap_used)]

use restante_core::Failure;
use restante_formats::trace::{Frames, Trace, chain_of};
use serde_json::{Value, json};

#[test]
fn each_trace_gives_its_root() {
    let mut wrong = Vec::new();
    for line in include_str!("../../../tests/fixtures/traces.jsonl").lines() {
        let sample: Value = serde_json::from_str(line).unwrap();
        let trace = Trace::parse(sample["trace"].as_str().unwrap());
        let frame = trace.application_frame(&Frames::default()).filter(|_| !sample["frame"].is_null());
        let read = trace.chain().pop().map(|root| json!([root.r#type, root.message, frame]));
        let expected = (sample["language"] != "none")
            .then(|| json!([sample["type"], sample["message"], sample["frame"]]));
        wrong.extend((read != expected).then(|| format!("{}: {}", sample["name"], json!(read))));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_stated_type_stays_where_the_trace_says_less() {
    let root = |trace: &str| {
        let mut failure = Failure::new("no route");
        (failure.r#type, failure.trace) = (Some("NoRoute".into()), Some(trace.into()));
        chain_of(&failure).pop().map(|root| (root.r#type.unwrap(), root.message))
    };
    assert_eq!(
        root("Error: no route\n    at route (/app/a.js:1:2)").unwrap(),
        ("NoRoute".into(), "no route".into())
    );
    assert_eq!(
        root("panic: no depot\n\ngoroutine 1 [running]:\nmain.f()\n\t/app/a.go:1").unwrap(),
        ("NoRoute".into(), "no depot".into())
    );
    assert_eq!(
        root("cannot ship\n\nCaused by:\n    0: no label\n    1: disk full\n\nStack backtrace:"),
        Some(("NoRoute".into(), "disk full".into()))
    );
    for bare in [
        "   at Parcel.Ship.Weigh(Item item)",
        "a.rb:3:in `weigh'",
        "#0 /app/a.php(4): weigh()",
        "WARN: slow\nnote: none",
    ] {
        assert_eq!(root(bare), None, "{bare}");
    }
}
