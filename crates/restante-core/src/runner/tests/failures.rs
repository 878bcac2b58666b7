//! What each kind of failure leads to, and what its letter says.

use std::num::ParseIntError;
use std::{fmt, io};

use anyhow::Context;
use tokio::time::Instant;

use super::*;
use crate::{
    Classify, HandlerError, Incomplete, Kind, Message, Order, Retry, handler, headers, replay, testing,
};

fn letter_of(policy: Policy, handler: impl Handler) -> Letter {
    testing::run(policy, handler, [Record::new("junk")]).letters.remove(0)
}

#[test]
fn the_default_policy_retries_three_times_with_growing_waits() {
    let attempts = log();
    let failing = handler::raw(move |message| async move {
        lock(attempts).push((message.attempt(), Instant::now()));
        Err("lock timeout".into())
    });
    let letter = letter_of(Policy::new(), failing);
    let attempts = lock(attempts);
    assert_eq!(attempts.iter().map(|(attempt, _)| *attempt).collect::<Vec<_>>(), [1, 2, 3, 4]);
    for (pair, full) in attempts.windows(2).zip([1.0, 2.0, 4.0]) {
        assert!((0.8 * full..full + 0.002).contains(&(pair[1].1 - pair[0].1).as_secs_f64()));
    }
    assert_eq!((letter.failure.attempts, letter.failure.message.as_str()), (Some(4), "lock timeout"));
}

#[test]
fn a_letter_names_chain_stage_labels_and_line() {
    #[derive(Debug, thiserror::Error)]
    #[error("cannot bill")]
    struct Billing(#[source] ParseIntError);
    const LINE: u32 = line!() + 4;
    async fn bill(message: Message) -> Result<(), HandlerError> {
        message.label("order_id", 17);
        message.stage("parse");
        "x".parse::<u8>().map_err(Billing).permanent()?;
        Ok(())
    }
    let Letter { failure, labels, .. } = letter_of(Policy::new(), handler::raw(bill));
    assert_eq!((failure.r#type.as_deref(), failure.stage.as_deref()), (Some("ParseIntError"), Some("parse")));
    assert_eq!((failure.chain.len(), failure.attempts, labels["order_id"].as_str()), (2, Some(1), "17"));
    assert!(failure.chain[0].r#type.as_ref().unwrap().ends_with("::Billing"));
    let trace = failure.trace.unwrap();
    assert!(trace.contains(&format!("::bill\n             at {}:{LINE}:", file!())), "{trace}");
}

#[test]
fn rules_see_through_anyhow_and_yield_to_the_handler() {
    fn refused() -> anyhow::Result<()> {
        Err(io::Error::from(io::ErrorKind::ConnectionRefused).into())
    }
    let policy = || Policy::new().retry(Retry::fixed(1, SECOND)).permanent::<io::Error>();
    let attempts = |letter: Letter| letter.failure.attempts.unwrap();
    assert_eq!(attempts(letter_of(policy(), handler::raw(async |_| Ok(refused()?)))), 1);
    assert_eq!(attempts(letter_of(policy(), handler::raw(async |_| Ok(refused().context("saving")?)))), 1);
    assert_eq!(attempts(letter_of(policy(), handler::raw(async |_| refused().transient()))), 2);
    assert_eq!(
        attempts(letter_of(policy(), handler::raw(async |_| Err(anyhow::anyhow!("other").into())))),
        2
    );
}

#[test]
fn bytes_that_cannot_be_decoded_are_a_letter_at_once() {
    let junk = Record::new(&b"\xff\x00"[..]).with_key("").with_header(&b"\xfe"[..], "");
    let records = [junk.clone(), Record::default(), Record::new("[".repeat(100_000))];
    let report = testing::run(
        Policy::new(),
        handler::json(async |_: Message<Option<serde_json::Value>>| Ok(())),
        records,
    );
    assert_eq!((report.handled, report.elapsed), (vec![Record::default()], Duration::ZERO));
    assert_eq!((&report.letters[0].record, report.letters.len()), (&junk, 2));
    assert_eq!(report.letters[0].failure.stage.as_deref(), Some("deserialize"));
}

#[test]
fn a_panic_is_a_transient_failure_with_its_backtrace() {
    #[inline(never)]
    fn explode() -> Result<(), HandlerError> {
        panic!("index {} is out of range", 7)
    }
    let failure = letter_of(Policy::new(), handler::raw(|_| std::future::ready(explode()))).failure;
    assert_eq!((failure.r#type.as_deref(), failure.attempts), (Some("panic"), Some(4)));
    assert_eq!(failure.message, "index 7 is out of range");
    let trace = failure.trace.unwrap();
    let first_of_ours = trace.lines().find(|line| line.contains(": restante_core::")).unwrap();
    assert!(first_of_ours.contains("explode") && !trace.contains("tokio::runtime"), "{trace}");
}

#[test]
fn panics_in_an_error_or_a_rule_cost_only_their_record() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::error::Error for Unprintable {}
    impl fmt::Display for Unprintable {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            panic!("not on a character boundary")
        }
    }
    let policy = Policy::new().classify(|_: &Unprintable| -> Kind { panic!("no rule") });
    let failure = letter_of(policy, handler::raw(async |_| Err(Unprintable.into()))).failure;
    assert_eq!((failure.message.as_str(), failure.attempts), ("not on a character boundary", Some(4)));
}

#[test]
fn a_timeout_is_transient_and_keeps_the_stage() {
    let hanging = handler::raw(async |message| {
        message.stage("charge");
        std::future::pending().await
    });
    let policy = Policy::new().timeout(SECOND * 30).retry(Retry::fixed(1, SECOND));
    let report = testing::run(policy, hanging, numbers(1));
    let failure = &report.letters[0].failure;
    assert_eq!((failure.r#type.as_deref(), failure.stage.as_deref()), (Some("timeout"), Some("charge")));
    assert_eq!(report.elapsed.as_secs(), 61);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_visible_and_spends_no_attempts() {
    let (shelf, back) = (Shelf::default(), Instant::now() + SECOND * 600);
    let handler = handler::raw(move |message| async move {
        assert_eq!(message.attempt(), 1);
        if Instant::now() < back { Err(HandlerError::unavailable("connection refused")) } else { Ok(()) }
    });
    let rig = Rig::with(Policy::new(), handler, &shelf).await;
    let lane = rig.lane(0, numbers(100));
    pass(599).await;
    assert_eq!((lane.finished(), rig.troubles()), (Some(0), vec![Trouble::Outage]));
    pass(12).await;
    assert_eq!((lane.finished(), rig.troubles(), shelf.offsets()), (Some(100), vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn past_the_longest_outage_letters_come_at_the_pace_of_probes() {
    for (order, size) in [(Order::Partition, 1), (Order::Partition, 50), (Order::None { concurrency: 20 }, 1)]
    {
        let shelf = Shelf::default();
        let away = handler::raw_batch(size, async |_| Err(HandlerError::unavailable("away")));
        let rig = Rig::with(Policy::new().order(order), away, &shelf).await;
        let _lane = rig.lane(0, numbers(500));
        pass(899).await;
        assert!(shelf.offsets().is_empty());
        pass(101).await;
        assert!((9..=13).contains(&shelf.offsets().len()), "{order:?}: {:?}", shelf.offsets());
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_outage_does_not_shorten_the_next() {
    let shelf = Shelf::default();
    let rig =
        Rig::with(Policy::new(), handler::raw(async |_| Err(HandlerError::unavailable("away"))), &shelf)
            .await;
    let lane = rig.lane(0, numbers(1));
    pass(3600).await;
    lane.push(vec![Entry::new(1, Record::new("1"))], 2);
    pass(899).await;
    assert_eq!(shelf.offsets(), [0]);
}

#[test]
fn a_record_that_always_looks_like_an_outage_ends_while_others_succeed() {
    let handler = handler::raw(async |message| {
        if message.offset() == 0 {
            return Err(HandlerError::unavailable("503"));
        }
        pass(1).await;
        Ok(())
    });
    let records = numbers(300).enumerate().map(|(n, record)| record.with_key(n.min(1).to_string()));
    let policy = Policy::new().order(Order::Key { concurrency: 2 }).max_outage(SECOND * 60);
    let report = testing::run(policy, handler, records);
    assert_eq!((offsets(&report.letters), report.elapsed.as_secs()), (vec![0], 299));
}

#[test]
fn earlier_letters_headers_are_dropped_and_their_counters_ignored() {
    let mut record = Record::new("v").with_header("app", "1").with_header(replay::ID_HEADER, "r-1");
    for counter in ["-1", "junk", "1099511627776"] {
        record =
            record.with_header(headers::ATTEMPTS, counter).with_header("kafka_dlt-original-offset", counter);
    }
    record = record.with_header(replay::ID_HEADER, "r-2").with_header(replay::FOR_HEADER, "test:test");
    let letter =
        testing::run(Policy::new(), handler::raw(async |_| Err("no".into())), [record]).letters.remove(0);
    assert_eq!(letter.record, Record::new("v").with_header("app", "1"));
    assert_eq!((letter.replay_id.as_deref(), letter.failure.attempts), (Some("r-2"), Some(4)));
}

#[test]
fn redaction_marks_the_letter_and_fails_closed() {
    let failing = || handler::raw(async |_| Err(HandlerError::permanent("junk is secret")));
    let blanked = letter_of(Policy::new().redact(|letter| letter.record.value = None), failing());
    assert_eq!((blanked.record.value, blanked.incomplete), (None, Some(Incomplete::Redacted)));
    assert_eq!(
        letter_of(Policy::new().redact(|letter| letter.failure.trace = None), failing()).incomplete,
        None
    );
    let withheld = letter_of(Policy::new().redact(|_| panic!("a bug")), failing());
    assert!(!serde_json::to_string(&withheld).unwrap().contains("junk"));
    assert_eq!((offset(&withheld), withheld.incomplete), (0, Some(Incomplete::Redacted)));
}
