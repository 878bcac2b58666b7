use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::{Bytes, Letter};
use restante_formats::amqp;
use restante_formats::dialect::Dialects;
use serde_json::{Value, json};

use super::discovery::{Discovery, Sorted};
use super::message::Message;
use super::server::{Server, Survey};
use super::topology::Topology;
use crate::kafka::Collect;

/// Queues are `NAME` or `NAME>EXCHANGE>KEY`, exchanges `NAME:TYPE`, and bindings `EXCHANGE>KEY>QUEUE`.
fn topology(queues: &str, exchanges: &str, bindings: &str) -> Topology {
    fn all<T: serde::de::DeserializeOwned>(text: &str, one: impl Fn(&[&str]) -> Value) -> Vec<T> {
        text.split_whitespace()
            .map(|item| serde_json::from_value(one(&Vec::from_iter(item.split(['>', ':'])))).unwrap())
            .collect()
    }
    Topology::new(
        all(
            queues,
            |parts| json!({"name": parts[0], "arguments": {"x-dead-letter-exchange": parts.get(1), "x-dead-letter-routing-key": parts.get(2)}}),
        ),
        all(
            exchanges,
            |parts| json!({"name": parts[0], "type": parts[1], "arguments": {"alternate-exchange": parts.get(2)}}),
        ),
        all(
            bindings,
            |parts| json!({"source": parts[0], "routing_key": parts[1], "destination": parts[2], "destination_type": "queue"}),
        ),
    )
}

fn read(queue: &str, [exchange, routing_key, properties, body]: [Bytes; 4]) -> Letter {
    let server = Server::new(
        "amqp://mq".parse().unwrap(),
        Vec::new(),
        Collect::default(),
        Dialects::new(Default::default(), Vec::new()),
    );
    let bindings = "shop>spring.order.*>spring.billing shop>spring.#.paid>other lost>>unroutable";
    let topology =
        topology("spring.billing other unroutable", "shop:topic events:direct:lost lost:fanout", bindings);
    let survey = Survey { topology: Ok(topology), sorted: Sorted::default(), named: BTreeSet::new() };
    let message = Message {
        channel: 1,
        tag: 1,
        is_redelivered: false,
        exchange,
        routing_key,
        properties,
        body,
        arrived_at: None,
    };
    message.letter(&server, &survey, queue, 0)
}

#[test]
fn every_real_letter_gives_its_truth_and_its_bytes() {
    let file = include_bytes!("../../../../tests/fixtures/rabbitmq.jsonl.gz");
    let lines = BufReader::new(flate2::read::GzDecoder::new(&file[..])).lines();
    let samples = Vec::from_iter(lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()));
    assert_eq!(samples.len(), 66);
    for sample in &samples {
        let (case, truth) = (sample["case"].as_str().unwrap(), &sample["truth"]);
        let text = |name: &str| Bytes::from(sample[name].as_str().unwrap().to_owned());
        let [wire, body] = ["properties_wire_base64", "body_base64"]
            .map(|name| Bytes::from(STANDARD.decode(text(name)).unwrap()));
        let letter = read(
            sample["queue"].as_str().unwrap(),
            [text("exchange"), text("routing_key"), wire.clone(), body.clone()],
        );
        let letter: Letter = serde_json::from_str(&serde_json::to_string(&letter).unwrap()).unwrap();

        let (found, mut again) = (letter.found_at.as_ref().unwrap().as_found(&letter.record), Vec::new());
        amqp::write(found.headers.iter().filter(|header| header.name != amqp::EXCHANGE), &mut again).unwrap();
        assert!(
            again == wire && letter.record.value == Some(body) && found.key == Some(text("routing_key")),
            "{case}"
        );
        assert!(
            !letter
                .record
                .headers
                .iter()
                .any(|header| amqp::is_brokers(header) || header.name.starts_with(b"x-exception")),
            "{case}"
        );

        let (origin, failure) = (letter.queue.as_deref().unwrap(), &letter.failure);
        let key = letter.record.key.as_deref().map(String::from_utf8_lossy);
        let names = ["origin_queue", "reason", "origin_exchange", "origin_routing_key"];
        assert_eq!(
            json!([origin.name, origin.reason, origin.exchange, key]),
            json!(names.map(|name| &truth[name])),
            "{case}"
        );
        assert!(!origin.inferred && !failure.message.is_empty() || case.ends_with("no-message"), "{case}");
        // RabbitMQ 4 counts anew when a consumer publishes a message again.
        let attempts = if case.ends_with("republished-3-times-then-rejected") {
            &Value::Null
        } else {
            &truth["attempts"]
        };
        assert!(json!(failure.attempts) == *attempts || case.starts_with("celery"), "{case}: {failure:?}");
        if case.starts_with("spring-4.2-republish") {
            // It writes no trace, and only the message of the error that the listener threw.
            assert_eq!(
                failure.message.as_bytes(),
                found.header("x-exception-message").unwrap_or_default(),
                "{case}"
            );
        } else {
            assert_eq!(json!(failure.r#type), truth["error_type"], "{case}");
            assert!(
                failure.message.starts_with(truth["error_message"].as_str().unwrap_or_default()),
                "{case}: {}",
                failure.message
            );
        }
    }
}

fn from_dotnet(queue: &str, headers: &[(&'static str, &'static str)], body: &str) -> Letter {
    let header = |&(name, value): &(&'static str, &'static str)| {
        if name.starts_with("amqp.") {
            amqp::property(name, value)
        } else {
            restante_core::Header::new(name, value)
        }
    };
    let mut wire = Vec::new();
    amqp::write(Vec::from_iter(headers.iter().map(header)).iter(), &mut wire).unwrap();
    read(queue, [queue.to_owned().into(), "".into(), wire.into(), body.to_owned().into()])
}

#[test]
fn dotnets_error_queues_give_the_queue_the_root_and_the_applications_message() {
    const TRACE: &str = "Shop.BillingException: no\r\n ---> System.TimeoutException: too slow\r\n   at Shop.Db.Read()\r\n   --- End of inner exception stack trace ---\r\n   at Shop.Billing.Handle()";
    let mass_transit = [
        ("MT-Reason", "fault"),
        ("MT-Fault-ExceptionType", "System.TimeoutException"),
        ("MT-Fault-Message", "too slow"),
        ("MT-Fault-StackTrace", "at Shop.Db.Read()"),
        ("MT-Fault-InputAddress", "rabbitmq://mq/shop/billing?bind=true"),
        ("MT-Fault-Timestamp", "2026-11-11T02:26:58.5000000Z"),
        ("MT-Host-MachineName", "a"),
        ("tenant", "acme"),
    ];
    let n_service_bus = [
        ("NServiceBus.FailedQ", "billing"),
        ("NServiceBus.ExceptionInfo.StackTrace", TRACE),
        ("NServiceBus.TimeOfFailure", "2026-11-11 02:26:58:500000 Z"),
        ("tenant", "acme"),
    ];
    let envelope = json!({
        "RoutingKey": "", "Exchange": "shop", "Queue": "billing", "Exception": TRACE, "Message": "{}", "DateTime": "2026-11-11T02:26:58.5Z",
        "BasicProperties": {"ContentType": null, "Priority": 0, "Headers": {"tenant": "acme", "restante-replay-id": "job.1"}},
    });
    let easy_net_q = from_dotnet(
        "EasyNetQ_Default_Error_Queue",
        &[("amqp.type", "EasyNetQ.SystemMessages.Error, EasyNetQ")],
        &envelope.to_string(),
    );
    assert_eq!(easy_net_q.replay_id.as_deref(), Some("job.1"));
    for letter in [
        from_dotnet("billing_error", &mass_transit, "{}"),
        from_dotnet("error", &n_service_bus, "{}"),
        easy_net_q,
    ] {
        let (failure, record) = (&letter.failure, &letter.record);
        let told = json!([
            letter.consumer,
            letter.source(),
            failure.r#type,
            failure.message,
            failure.failed_at,
            record.headers
        ]);
        let headers = json!([{"name": "tenant", "value": "acme"}]);
        assert_eq!(
            told,
            json!([
                "billing",
                "billing",
                "System.TimeoutException",
                "too slow",
                "2026-11-11T02:26:58.5Z",
                headers
            ]),
            "{:?}",
            letter.dialect()
        );
        assert_eq!(record.value.as_deref(), Some(&b"{}"[..]));
    }
}

#[test]
fn only_a_queue_that_can_hold_no_live_work_is_taken() {
    let queues = "orders>>rejects rejects  billing>>billing.wait billing.wait>>billing billing.parking-lot  mail.later>>mail mail \
                  stock>>stock.dlq stock.dlq>>stock  pay>dlx pay.dlq>>old.dlq old.dlq  tax>>slow slow>shop  down>>held held \
                  emails emails_error other_error spring.errors app.errors error";
    let topology = topology(
        queues,
        "dlx:fanout errors:topic shop:topic",
        "dlx>>pay.dlq errors>error.#>spring.errors shop>#>tax",
    );
    let dead = |known: &[&str]| {
        let (known, collect) = (&known.iter().map(|name| (*name).to_owned()).collect(), &Collect::default());
        let has_consumer = &mut |name: &str| Ok(["orders", "billing", "stock", "pay", "tax"].contains(&name));
        Vec::from_iter(Discovery { topology: &topology, collect, known, has_consumer }.sort().unwrap().dead)
            .join(" ")
    };
    assert_eq!(dead(&[]), "billing.parking-lot emails_error error old.dlq pay.dlq rejects spring.errors");
    assert!(dead(&["held"]).contains("held"), "it stays while its source's consumer is down");
    assert_eq!(topology.retry_queues("billing"), [("billing.wait", None)]);
}

#[test]
fn an_address_has_rabbitmqs_defaults_and_no_error_shows_its_password() {
    let id = |text: &str| {
        text.parse::<super::Address>()
            .map(|address| format!("{} {} {}", address.id(), address.password, address.management))
    };
    assert_eq!(id("amqp://mq").unwrap(), "rabbitmq://mq:5672/ guest http://mq:15672/");
    assert_eq!(id("amqps://a:b%2Fc@mq/shop").unwrap(), "rabbitmq://mq:5671/shop b/c https://mq:15671/");
    assert_eq!(id("amqp://mq/%2F").unwrap(), id("amqp://mq/").unwrap());
    for bad in ["mq:5672", "amqp://a:secret/x@mq", "amqp://a:secret@mq?secret=1"] {
        assert!(!id(bad).unwrap_err().contains("secret"));
    }
}
