//! What a handler emits.

use std::time::Duration;

use super::{SECOND, numbers};
use crate::{HandlerError, Message, Order, Policy, Record, Retry, handler, testing};

fn values(emitted: &[(String, Record)]) -> Vec<&str> {
    emitted.iter().map(|(_, record)| str::from_utf8(record.value.as_ref().unwrap()).unwrap()).collect()
}

fn emit(number: &Message<u64>) {
    number.emit("out", Record::new(format!("{}/{}", **number, number.attempt())));
}

#[test]
fn a_failed_attempt_leaves_nothing_and_outputs_come_in_the_order_of_their_inputs() {
    let policy = Policy::new().retry(Retry::fixed(1, SECOND)).order(Order::None { concurrency: 4 });
    let handler = handler::json(async |number: Message<u64>| {
        emit(&number);
        tokio::time::sleep(Duration::from_secs(9 - *number)).await;
        match (*number, number.attempt()) {
            (1, 1) | (2, _) => Err("no stock".into()),
            _ => Ok(()),
        }
    });
    let report = testing::run(policy, handler, numbers(4));
    assert_eq!((values(&report.emitted), report.letters.len()), (vec!["0/1", "1/2", "3/1"], 1));
}

#[test]
fn a_batch_keeps_the_outputs_of_those_that_it_has_handled_once() {
    for fails_whole in [false, true] {
        let handler = handler::json_batch(8, move |numbers: Vec<Message<u64>>| async move {
            numbers.iter().for_each(emit);
            match numbers.iter().find(|number| ***number == 2) {
                Some(_) if fails_whole => return Err(HandlerError::permanent("no stock")),
                Some(number) => number.reject(HandlerError::permanent("no stock")),
                None => {}
            }
            Ok(())
        });
        let report = testing::run(Policy::new(), handler, numbers(4));
        assert_eq!((values(&report.emitted), report.letters.len()), (vec!["0/1", "1/1", "3/1"], 1));
    }
}
