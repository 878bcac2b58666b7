//! What the engine relies on in every inbox and every target.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::{Bytes, Header, Record, replay};

use crate::inbox::{Inbox, Polled, Receipt};
use crate::target::{Delivery, Message, Outgoing, Target};

/// Records that differ in the ways that get lost: null and empty, bytes that are no text, and repeated headers.
pub fn awkward_records() -> Vec<Record> {
    let mut tombstone = Record::default().with_key("k");
    tombstone.headers =
        vec![Header::nullable("a", None), Header::new("a", ""), Header::new("a", &b"\xff"[..])];
    vec![
        Record::new("plain").with_key("k"),
        tombstone,
        Record::new(""),
        Record::new(&b"\0\xff"[..]).with_key(""),
    ]
}

fn bytes(record: &Record) -> (Option<Bytes>, Option<Bytes>, Vec<Header>) {
    (record.key.clone(), record.value.clone(), record.headers.clone())
}

/// Polls an inbox that reads until its end.
fn drain(inbox: &mut dyn Inbox) -> (Vec<Record>, Receipt) {
    let (mut records, mut all, began) = (Vec::new(), Receipt::default(), Instant::now());
    while began.elapsed() < Duration::from_secs(120) {
        match inbox.poll().unwrap() {
            Polled::Letters(arrivals, receipt) => {
                records.extend(arrivals.into_iter().map(|read| read().record));
                all.add(receipt);
            }
            Polled::Idle(_) => {}
            Polled::Finished => return (records, all),
        }
    }
    panic!("the inbox does not finish");
}

/// `open` gives an inbox that holds these records as dead letters, and reads until its end. `store` does what the
/// ledger does with a receipt.
pub fn inbox<'a>(held: &[Record], open: impl Fn() -> Box<dyn Inbox + 'a>, store: impl Fn(&Receipt)) {
    let gives_all = |inbox: &mut dyn Inbox, when: &str| {
        let (records, receipt) = drain(inbox);
        assert!(records.iter().map(bytes).eq(held.iter().map(bytes)), "{when}: {records:?}");
        receipt
    };
    gives_all(&mut *open(), "at first");
    let mut inbox = open();
    gives_all(&mut *inbox, "after a crash");
    inbox.rewind();
    let receipt = gives_all(&mut *inbox, "after a rewind");
    store(&receipt);
    inbox.ack(&receipt).unwrap();
    drop(inbox);
    assert_eq!(drain(&mut *open()).0, [], "once they are acknowledged");
}

/// Sends to a topic of one partition, or to a target that has no topics. `arrived` gives the values that are there.
pub fn target(target: &mut dyn Target, topic: &str, arrived: impl Fn() -> Vec<Bytes>) {
    let outgoing = |id: &str| {
        let record = Record::new(format!("\"{id}\"")).with_header(replay::ID_HEADER, id.to_owned());
        Outgoing { topic: topic.into(), partition: Some(0), record, origin: None }
    };
    let (earlier, batch) = ([outgoing("job.0")], ["job.1", "other.2", "job.3"].map(outgoing));
    assert!(target.describe("no-such-topic").unwrap().is_err());
    let has_topics = target.describe(topic).unwrap().is_ok();
    target.send(&earlier, &mut |_| true).unwrap();
    let marks = target.mark(&batch).unwrap().unwrap();
    assert_eq!(arrived().len(), 1, "marking sends nothing");
    assert!(
        target.read_back(&marks, "job").unwrap().found.is_empty(),
        "what was there before the marks is not found"
    );

    let deliveries = target.send(&batch, &mut |_| true).unwrap().deliveries;
    assert_eq!(
        arrived(),
        Vec::from_iter(earlier.iter().chain(&batch).map(|sent| sent.record.value.clone().unwrap()))
    );
    let read = target.read_back(&marks, "job").unwrap();
    let offsets = Vec::from_iter(deliveries.iter().filter_map(|one| {
        if let Delivery::Written { partition: 0, offset } = one { Some(*offset) } else { None }
    }));
    if has_topics {
        assert!(offsets.len() == 3 && offsets.is_sorted_by(|a, b| a < b), "{deliveries:?}");
        assert!(target.log().is_none() || offsets == [1, 2, 3], "a log's offsets count its records");
    } else {
        assert_eq!(deliveries, [const { Delivery::Handled }; 3]);
    }
    if !marks.is_empty() || target.log().is_some() {
        let found = [("job.1", offsets[0]), ("job.3", offsets[2])]
            .map(|(id, offset)| (id.into(), ((topic.into(), 0), offset)));
        assert_eq!((read.found, read.is_whole), (found.into(), true));
    } else {
        assert!(!read.is_whole, "a target that cannot be read back says so");
    }
    if let Some(log) = target.log() {
        let (first, mut seen) = ((topic.to_owned(), 0), Vec::new());
        assert!(log.topic("no-such-topic").unwrap().is_none());
        assert_eq!(log.topic(topic).unwrap().unwrap().offsets.pop(), Some(0..4));
        assert_eq!(log.ends(vec![first.clone()]).unwrap()[&first], 4);
        assert_eq!(log.since(vec![first.clone()], Timestamp::UNIX_EPOCH).unwrap()[&first], 0);
        assert!(
            log.since(vec![first.clone()], Timestamp::now() + Duration::from_hours(1)).unwrap().is_empty()
        );
        let mut visit = |message: Message| {
            seen.push(message.offset);
            message.offset != 1
        };
        [0, 2].into_iter().for_each(|from| log.scan(&[(first.clone(), from)].into(), &mut visit).unwrap());
        assert_eq!(seen, [0, 1, 2, 3], "a scan ends when it is told to, or at the end");
    }
}
