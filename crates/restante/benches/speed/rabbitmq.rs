//! Collecting from a quorum queue and replaying to one, beside RabbitMQ's own client.

use std::cell::RefCell;

use restante_testkit::{Rabbit, wait_until};
use serde_json::{Value, json};

use crate::Options;
use crate::measure::{java, whole};
use crate::support::Desk;
use crate::table::Table;

const MEMORY_LIMIT_MB: u64 = 200;

pub(crate) fn run(options: &Options) {
    let (rabbit, letters, desks) = (Rabbit::launch(""), options.size(100_000), RefCell::new(Vec::new()));
    ["orders", "orders.dlq"]
        .into_iter()
        .for_each(|queue| rabbit.queue(queue, &json!({"x-queue-type": "quorum"})));
    // Half of the letters warm it up.
    let client = |queue, work| java("Amqp", letters / 2, &[&rabbit.plain_url(), queue, work]).0;
    let restante = |desk: &Desk, line: &str| {
        whole(&mut desk.command(&format!("{line} --rabbitmq {}", rabbit.url())), letters).0
    };
    Table::new(options, format!("Collect {letters} letters from RabbitMQ"))
        .ours("Restante on SQLite", || {
            let desk = Desk::sqlite();
            client("orders.dlq", "publish");
            let run = restante(&desk, "collect --until-end");
            assert_eq!(desk.count("topic:orders"), letters);
            desks.borrow_mut().push(desk);
            run
        })
        .peer("limit: consume and acknowledge", Some(0.7), || {
            client("orders.dlq", "publish");
            client("orders.dlq", "drain")
        })
        .print(Some(MEMORY_LIMIT_MB));

    let purge = || _ = rabbit.ask("DELETE", "queues/%2F/orders/contents", &Value::Null);
    Table::new(options, format!("Replay {letters} letters to RabbitMQ"))
        .ours("Restante on SQLite", || {
            let desk = desks.borrow_mut().pop().unwrap();
            purge();
            let run = restante(&desk, "replay state:open --canary 0 --yes");
            assert_eq!(desk.one("replays")["sent"], letters);
            wait_until("each letter in the queue, once", || {
                (rabbit.ask("GET", "queues/%2F/orders", &Value::Null)["messages"] == letters).then_some(())
            });
            run
        })
        .peer("limit: publish, confirmed by the 1,000", Some(0.7), || {
            purge();
            client("orders", "publish")
        })
        .peer("limit: the same, with a replay's routing", Some(0.7), || {
            purge();
            client("orders", "replay")
        })
        .print(Some(MEMORY_LIMIT_MB));
}
