//! The input is a stack trace.

use restante_core::{Failure, Letter, Record};
use restante_formats::cause;
use restante_formats::trace::{Frames, Text, Trace};

use crate::dialects;

const OTHERS: [&str; 3] = [
    "Traceback (most recent call last):\n  File \"/app/a.py\", line 9, in run\n    parse(line)\n    ^^^^^\nKeyError: 'id'\n\n\
     During handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\nBadLine\n",
    "System.Exception: no ---> Npgsql.NpgsqlException (0x80004005): 10.0.0.7 timed out\r\n   \
     at Shop.Billing.<Charge>d__4.MoveNext() in C:\\Billing.cs:line 40\r\n   --- End of inner exception stack trace ---",
    "   0: std::panicking::begin\n             at src/panicking.rs:1:2\n  12: shop::bill::{{closure}}\n",
];

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let java = dialects::samples().filter_map(|record| dialects::read(record).failure.trace);
    java.chain(OTHERS.map(String::from)).map(String::into_bytes).collect()
}

pub(crate) fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let (trace, mut letter) =
        (Trace::parse(text), Letter::new("billing", Record::default(), Failure::new("")));
    letter.failure.set_chain(trace.chain());
    letter.failure.trace = Some(text.into());
    assert!(letter.failure.chain.len() <= 32);
    letter.record.value = Some(text[text.floor_char_boundary(text.len() / 2)..].to_owned().into());
    let pattern = cause::Pattern::of(&letter);
    assert!(
        pattern.title.len() <= 300
            && cause::learner::Tokens::of(&pattern.text).title(&pattern.title).len() <= 900
    );
    assert_ne!(trace.application_frame(&Frames::default()).as_deref(), Some(""));

    // A search finds each line in one of the two parts.
    let Text { shared, own } = Text::of(&letter.failure);
    assert!(shared.is_sorted_by(|before, after| before.end < after.start));
    let searched = String::from_iter(shared.into_iter().map(|run| &text[run])) + &own;
    for line in text.lines() {
        let words = line.trim_start().trim_start_matches("Suppressed: ").trim_start_matches("Caused by: ");
        assert!(searched.contains(words.trim_end()), "{line:?}");
    }
}
