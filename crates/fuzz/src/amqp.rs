//! The input is an AMQP message's properties and headers, from the property flags on.

use restante_core::{FoundAt, Header, HeaderType, Letter, Record};
use restante_formats::amqp;

use crate::dialects::DIALECTS;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let death = r#"[{"table":[["count",{"i64":"2"}],["reason","rejected"],["queue","orders"],
        ["time",{"timestamp":"1798185600"}],["exchange","shop"],["routing-keys",["order.paid"]]]}]"#;
    let by_broker = vec![
        amqp::property(amqp::DELIVERY_MODE, "2"),
        amqp::property("amqp.timestamp", "1798185600"),
        Header::new("x-death", death).typed(HeaderType::Array),
        Header::new("price", "-12.50").typed(HeaderType::Decimal),
        Header::new("weight", "0.1").typed(HeaderType::F32),
        Header::nullable("coupon", None),
    ];
    let by_spring = vec![
        amqp::property("amqp.content_type", "application/json"),
        Header::new("x-exception-message", "no stock"),
        Header::new(
            "x-exception-stacktrace",
            "java.lang.IllegalStateException: no stock\n\tat a.B.c(B.java:1)",
        ),
        Header::new("x-original-routingKey", "order.paid"),
    ];
    [by_broker, by_spring].iter().map(|headers| written(headers).unwrap()).collect()
}

fn written(headers: &[Header]) -> Result<Vec<u8>, String> {
    let mut wire = Vec::new();
    amqp::write(headers.iter(), &mut wire).map(|()| wire)
}

pub(crate) fn check(input: &[u8]) {
    let headers = amqp::read(input);
    match written(&headers) {
        Ok(wire) => assert_eq!(amqp::read(&wire), headers),
        // What cannot be read is kept as it came.
        Err(_) => assert!(matches!(&headers[..], [kept] if kept.value.as_deref() == Some(input))),
    }
    let (mut record, mut found) =
        (Record::new("{}").with_key("order.paid"), FoundAt::new("orders.dlq", 0, 0));
    (record.headers, found.cluster) = (headers, Some("rabbitmq://shop".into()));
    let letter = DIALECTS.read(record.clone(), found);
    assert_eq!(letter.found_at.as_ref().unwrap().as_found(&letter.record), record);
    let imported: Letter = serde_json::from_slice(&serde_json::to_vec(&letter).unwrap()).unwrap();
    assert_eq!((imported.identity(), imported.record), (letter.identity(), letter.record));
}
