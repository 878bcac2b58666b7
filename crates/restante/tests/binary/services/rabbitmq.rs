//! The whole loop on a real RabbitMQ.

use std::time::Duration;

use restante_adapters::inbox::Polled;
use restante_adapters::kafka::Collect;
use restante_adapters::queues::Queues;
use restante_adapters::rabbitmq::{Address, RabbitMq};
use restante_adapters::target::{Delivery, Outgoing};
use restante_adapters::testing::conformance;
use restante_adapters::{Broker, Mode};
use restante_core::{Header, HeaderType, Record};
use restante_engine::{Engine, Settings};
use restante_formats::amqp;
use restante_ledger::{Ledger, Location, Open};
use restante_testkit::{Rabbit, Valkey, free_addresses, wait_until};
use serde_json::{Value, json};

use crate::support::kafka::{Kafka, dead_orders};
use crate::support::{Desk, peak_memory};

fn at(rabbit: &Rabbit, desk: Desk) -> Desk {
    desk.write("restante.toml", format!("[cluster.mq]\nrabbitmq = '{}'", rabbit.url()));
    desk
}

fn broker(rabbit: &Rabbit) -> RabbitMq {
    let dialects = Settings::default().dialects();
    RabbitMq::new("mq", rabbit.url().parse().unwrap(), Vec::new(), Collect::default(), dialects)
}

/// A queue whose dead letters go to `NAME.dlq`.
fn with_dlq(rabbit: &Rabbit, name: &str, r#type: &str) {
    rabbit.queue(&format!("{name}.dlq"), &json!({"x-queue-type": r#type}));
    rabbit.queue(
        name,
        &json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": format!("{name}.dlq")}),
    );
}

fn fill(rabbit: &Rabbit, queue: &str, records: impl IntoIterator<Item = Record>) {
    let mut writer = rabbit.url().parse::<Address>().unwrap().writer(queue, false);
    let deliveries = writer.write(&Vec::from_iter(records), Duration::from_secs(60)).unwrap();
    assert!(deliveries.iter().all(|one| matches!(one, Delivery::Written { .. })), "{deliveries:?}");
}

fn numbered(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Record> {
    numbers.map(|number| Record::new(format!(r#"{{"n":{number}}}"#)))
}

fn bodies(rabbit: &Rabbit, queue: &str) -> Vec<String> {
    rabbit.get(queue, false).iter().map(|message| message["payload"].as_str().unwrap().to_owned()).collect()
}

/// Starting a node takes about as long as any of these, so they share one.
#[test]
fn on_one_node() {
    let (desk, [secure, _]) = (Desk::sqlite(), free_addresses());
    let [certificate, key] = desk.certify("mq").map(|path| path.display().to_string());
    let rabbit = Rabbit::launch(&format!(
        "listeners.ssl.1 = {secure}\nssl_options.cacertfile = {certificate}\nssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\nssl_options.verify = verify_none"
    ));
    let clear = || {
        for queue in rabbit.ask("GET", "queues/%2F?disable_stats=true", &Value::Null).as_array().unwrap() {
            rabbit.ask("DELETE", &format!("queues/%2F/{}", queue["name"].as_str().unwrap()), &Value::Null);
        }
    };
    it_conforms_and_keeps_every_byte_and_type_over_tls(&rabbit, &desk, &secure, &certificate);
    clear();
    live_work_is_left_alone_and_a_pipeline_reads_writes_and_keeps_letters_in_queues(&rabbit);
    clear();
    spring_services_go_from_failure_to_recovery_beside_kafka_and_redis(&rabbit);
}

#[test]
fn another_process_knows_the_letters_whose_acknowledgements_a_killed_broker_forgot() {
    let mut rabbit = Rabbit::launch("");
    let desk = at(&rabbit, Desk::sqlite());
    with_dlq(&rabbit, "orders", "classic");
    // A classic queue that is not empty keeps its first acknowledgements in memory.
    fill(&rabbit, "orders.dlq", numbered(0..100));
    let open = || Ledger::open(Location::Sqlite(desk.path("restante.db")), Open::Create).unwrap();
    let (ledger, broker) = (open(), broker(&rabbit));
    let engine = Engine::new(open(), Settings::default(), Default::default());
    let mut inbox = broker.inbox(&ledger, Mode::Serve);
    let (arrivals, receipt) = wait_until("the first letters", || match inbox.poll().unwrap() {
        Polled::Letters(arrivals, receipt) => Some((arrivals, receipt)),
        _ => None,
    });
    engine.intake().take_in(arrivals.into_iter().map(|read| read()).collect()).unwrap();
    inbox.ack(&receipt).unwrap();
    rabbit.kill();
    wait_until("the connection to end", || inbox.poll().err());
    drop(inbox);

    rabbit.start();
    wait_until("the queue to be listed", || {
        broker.check().iter().any(|finding| finding.message.contains("takes its letters")).then_some(())
    });
    desk.run("collect --until-end");
    assert_eq!(desk.count(""), 100);
}

#[test]
fn a_size_limit_puts_a_batch_in_doubt_only_once() {
    const LARGEST: usize = 4096;
    let (rabbit, desk, queue) =
        (Rabbit::launch(&format!("max_message_size = {LARGEST}")), Desk::sqlite(), "orders");
    rabbit.queue(queue, &json!({}));
    let ledger = Ledger::open(Location::Sqlite(desk.path("other.db")), Open::Create).unwrap();
    let mut target = broker(&rabbit).target(&ledger).unwrap();
    let batch = [1, LARGEST + 1, 1].map(|size| Outgoing {
        topic: queue.into(),
        partition: None,
        record: Record::new("x".repeat(size)),
        origin: None,
    });
    let first = target.sender().unwrap().send(&batch, &mut |_| true).unwrap().deliveries;
    assert!(matches!(first[1], Delivery::Unknown(_)), "{first:?}");
    let again = target.send(&batch, &mut |_| true).unwrap().deliveries;
    assert!(
        matches!(again[..], [Delivery::Written { .. }, Delivery::Refused(_), Delivery::Written { .. }]),
        "{again:?}"
    );
}

fn it_conforms_and_keeps_every_byte_and_type_over_tls(
    rabbit: &Rabbit,
    desk: &Desk,
    secure: &str,
    certificate: &str,
) {
    let ledger = Ledger::open(Location::Sqlite(desk.path("other.db")), Open::Create).unwrap();
    let broker = broker(rabbit);
    let mut odd = Record::new(&b"\0\xff"[..]);
    odd.headers = vec![
        amqp::property(amqp::DELIVERY_MODE, "2"),
        amqp::property("amqp.correlation_id", &b"\xff"[..]),
        Header::new("cents", "-1.50").typed(HeaderType::Decimal),
        Header::new("list", r#"[{"i8":"-8"},null,{"table":[["a","b"]]}]"#).typed(HeaderType::Array),
        Header::nullable("void", None),
        Header::new(&b"\xff"[..], ""),
    ];
    let mut empty = Record::new("");
    empty.headers.push(odd.headers[0].clone());
    ["classic", "quorum"].into_iter().for_each(|r#type| with_dlq(rabbit, r#type, r#type));
    for r#type in ["classic", "quorum"] {
        let held = [&odd, &empty, &empty].map(|record| record.clone().with_key(format!("{type}.dlq")));
        fill(rabbit, &format!("{type}.dlq"), held.clone());
        let open = || {
            // The broker drops a consumer a moment after its connection.
            wait_until("the queue to be free", || {
                broker.check().iter().all(|finding| !finding.message.contains("left alone")).then_some(())
            });
            broker.inbox(&ledger, Mode::UntilEnd)
        };
        conformance::inbox(&held, open, |_| {});
    }
    conformance::target(&mut *broker.target(&ledger).unwrap(), "classic", || {
        bodies(rabbit, "classic").into_iter().map(Into::into).collect()
    });

    // Through the broker's own dead-lettering and a replay, twice.
    let management = rabbit.url().split_once('?').unwrap().1.to_owned();
    desk.fails(1, &format!("collect --until-end --rabbitmq amqps://{secure}?{management}"), "certificate");
    desk.write(
        "restante.toml",
        format!("[cluster.mq]\nrabbitmq = 'amqps://{secure}?{management}&cacertfile={certificate}'"),
    );
    desk.fails(
        1,
        &format!("collect --until-end --rabbitmq {}", rabbit.url().replace(":guest", ":wrong")),
        "ACCESS_REFUSED",
    );
    rabbit.queue("full", &json!({"x-max-length": 0, "x-overflow": "reject-publish"}));
    rabbit.queue(
        "brief",
        &json!({"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "quorum.dlq"}),
    );
    fill(rabbit, "brief", [odd.clone()]);
    wait_until("the letter", || (desk.collect() == 1).then_some(()));
    desk.fails(1, "replay state:open --to rabbitmq:full --canary 0 --yes", "1 letter could not be sent");
    desk.run("replay state:open --canary 0 --yes");
    wait_until("the bounce", || (desk.collect() == 1 || desk.count("") == 2).then_some(()));
    assert_eq!(desk.by("state", "topic:brief dlt:quorum.dlq"), json!({"bounced": 1, "open": 1}));
    for letter in desk.json("export") {
        let record: Record = serde_json::from_value(letter["record"].clone()).unwrap();
        assert_eq!(
            (&record.value, &record.headers, &letter["queue"]["reason"]),
            (&odd.value, &odd.headers, &json!("expired"))
        );
    }
}

fn spring_services_go_from_failure_to_recovery_beside_kafka_and_redis(rabbit: &Rabbit) {
    let (valkey, desk) = (Valkey::launch(""), Desk::sqlite());
    let (shop, kafka) = (rabbit.spring_shop(), Kafka::new(&desk));
    let (orders, dlt) = kafka.orders(1);
    kafka.send(&dlt, dead_orders(&orders, 0..1));
    valkey.ask("XADD jobs:dlq * payload {} error timeout");
    // Spring's letter names no queue, and two are bound to its key.
    kafka.configure(&desk, &format!(
        "[cluster.mq]\nrabbitmq = '{}'\n[cluster.jobs]\nredis = '{}'\n[consumer.'billing.errors']\nreplay_to = 'rabbitmq:billing'",
        rabbit.url(), valkey.url()
    ).replace("[cluster.mq]", "include = ['^billing.errors$', '^shipping.rejects$', '^jobs:dlq$']\n[cluster.mq]"));
    // A queue with the name of the routing key must get no replay.
    rabbit.queue("order.created", &json!({}));
    for (key, order) in [("order.created", 1), ("order.changed", 2), ("order.changed", 2)] {
        rabbit.publish("shop", key, &json!({"order": order, "status": "pending"}).to_string(), &json!({}));
    }
    wait_until("the letters", || (desk.run("check").matches("; 3 wait there").count() == 2).then_some(()));
    let served = desk.serve();
    desk.wait_for_count(&served.process, "", 8);
    assert_eq!(desk.by("cluster", "").as_object().unwrap().len(), 3);
    assert_eq!(served.get("", "/api/v1/causes").json()["items"].as_array().unwrap().len(), 4);

    desk.run("replay cluster:mq --canary 0 --yes");
    desk.wait_for_count(&served.process, "state:bounced", 6);
    assert_eq!(desk.by("topic", "state:open cluster:mq"), json!({"billing": 3, "shipping": 3}));
    desk.run(r#"replay cluster:mq state:open --fix '.status = "paid"' --yes --wait"#);
    assert_eq!(desk.by("state", "cluster:mq"), json!({"bounced": 6, "recovered": 6}));
    let stdout = shop.stdout();
    let mut handled = Vec::from_iter(stdout.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0)));
    handled.sort_unstable();
    let each = |queue| ["changed", "changed", "created"].map(|key| format!("{queue} order.{key}"));
    assert_eq!(handled, [each("billing"), each("shipping")].concat());
    assert_eq!(bodies(rabbit, "order.created"), [""; 0]);
}

fn live_work_is_left_alone_and_a_pipeline_reads_writes_and_keeps_letters_in_queues(rabbit: &Rabbit) {
    let desk = at(rabbit, Desk::sqlite());
    for (queue, onward) in [("work", "work.dlq"), ("work.dlq", "work"), ("later", "mail")] {
        rabbit.queue(queue, &json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": onward}));
    }
    ["mail", "logs", "clean"].into_iter().for_each(|queue| rabbit.queue(queue, &json!({})));
    with_dlq(rabbit, "shared", "classic");
    let other = rabbit.url().parse::<Address>().unwrap().reader("shared.dlq", "", false).unwrap();
    ["work.dlq", "mail", "shared.dlq"].into_iter().for_each(|queue| fill(rabbit, queue, numbered(0..1)));
    assert!(desk.run("check").contains("work.dlq: skipped, since it forwards its own dead letters"));
    let elsewhere = desk.output(&format!("check --redis {}", Valkey::launch("").url()));
    assert!(!String::from_utf8_lossy(&elsewhere.stdout).contains("cluster mq"));
    assert_eq!(desk.collect(), 0);
    drop(other);
    assert_eq!(desk.one("collect --until-end --topics '^mail$'")["new"], 1);
    assert_eq!(bodies(rabbit, "work.dlq").len(), 1);
    // The broker takes it back a moment after the other's connection has ended.
    wait_until("the other's message", || (bodies(rabbit, "shared.dlq").len() == 1).then_some(()));

    // Far more than the collector may hold.
    with_dlq(rabbit, "large", "quorum");
    for _ in 0..10 {
        fill(rabbit, "large.dlq", vec![Record::new(vec![0; 1 << 20]); 30]);
    }
    let collector = desk.spawn("collect --topics large");
    desk.wait_for_count(&collector, "dlt:large.dlq", 300);
    assert!(peak_memory(collector.id()).unwrap() < 300 << 20);
    drop(collector);

    fill(rabbit, "logs", numbered(0..300).chain([Record::new("{"), Record::new("{")]));
    desk.fails(1, "run rabbitmq:logs --to rabbitmq:typo", "rabbitmq:typo does not exist");
    desk.output("run rabbitmq:logs --name logs --parse json --to rabbitmq:clean --letters rabbitmq:logs.dlq");
    assert_eq!(
        bodies(rabbit, "clean"),
        Vec::from_iter((0..300).map(|number| format!(r#"{{"n":{number}}}"#)))
    );
    assert_eq!(
        (bodies(rabbit, "logs").len(), desk.one("collect --until-end --topics logs")["new"].clone()),
        (0, json!(2))
    );
    assert_eq!(desk.count("consumer:logs topic:logs dlt:logs.dlq stage:parse"), 2);
}

#[test]
fn no_letter_is_lost_or_doubled_when_restante_the_ledger_and_the_broker_are_killed_in_turn() {
    let mut rabbit = Rabbit::launch("consumer_timeout = 5000");
    let mut desk = at(&rabbit, Desk::postgres());
    let proxy;
    (proxy, desk.ledger) = desk.database.as_ref().unwrap().proxied();
    with_dlq(&rabbit, "orders", "quorum");
    // Far fewer than the default, so that needless reconnecting loses letters.
    let policy = json!({"pattern": "dlq", "apply-to": "quorum_queues", "definition": {"delivery-limit": 8}});
    rabbit.ask("PUT", "policies/%2F/few", &policy);
    let twice = |numbers: std::ops::Range<u32>| numbered(numbers.clone()).chain(numbered(numbers));
    fill(&rabbit, "orders.dlq", twice(0..100));
    desk.crash("collect.read:1", "collect");
    desk.crash("collect.stored:1", "collect");
    let collector = desk.spawn("collect");
    let waiting = |rabbit: &Rabbit| rabbit.ask("GET", "queues/%2F/orders.dlq", &Value::Null);
    let drained = |rabbit: &Rabbit| {
        collector.wait_for("an empty queue", || {
            (waiting(rabbit)["messages"] == 0 && waiting(rabbit)["consumers"] == 1).then_some(())
        })
    };
    desk.wait_for_count(&collector, "", 200);
    drained(&rabbit);

    // The broker gives up on the letters, as after 30 minutes, and they are not asked for again meanwhile.
    let logged = |rabbit: &Rabbit, text: &str| rabbit.log().matches(text).count();
    let (timeouts, connections) = (logged(&rabbit, "timed out"), logged(&rabbit, "accepting AMQP"));
    proxy.cut();
    fill(&rabbit, "orders.dlq", twice(100..200));
    collector.wait_for("the broker's timeout", || (logged(&rabbit, "timed out") > timeouts).then_some(()));
    assert!(
        logged(&rabbit, "accepting AMQP") <= connections + 2,
        "the test's own, and at most one for the alerts"
    );
    proxy.restore();
    desk.wait_for_count(&collector, "", 400);
    drained(&rabbit);

    fill(&rabbit, "orders.dlq", numbered(200..3200));
    rabbit.kill();
    rabbit.start();
    desk.wait_for_count(&collector, "", 3400);
    drained(&rabbit);
    assert!(collector.terminate().success());
    assert_eq!([desk.count(""), desk.count("value.n:0..199")], [3400, 400]);

    // A queue cannot be read back.
    desk.crash("replay.sent:1", "replay value.n:0..4 --canary 0 --yes");
    let job = desk.one("replays")["id"].as_str().unwrap().to_owned();
    desk.run(&format!("replays resume {job}"));
    assert_eq!((desk.one("replays")["unverified"].clone(), bodies(&rabbit, "orders").len()), (json!(10), 20));
}
