//! Envelopes in Avro or Protobuf, which can be read only once a schema has decoded them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::{Incomplete, KafkaOrigin, Letter, Link, Origin};
use serde_json::Value;

/// A dialect, a field that only it has, and its fields for the value, the type, the message, the trace and the group.
const ENVELOPES: [(&str, &str, [&str; 5]); 2] = [
    (
        "bakdata",
        "/description",
        ["/input_value", "/cause/error_class", "/cause/message", "/cause/stack_trace", ""],
    ),
    ("kstreamplify", "/contextMessage", ["/value", "", "/cause", "/stack", "/applicationId"]),
];

/// Returns whether it was such an envelope. The value in it is text that was made of the record, so only the origin's is sent.
pub fn open_decoded(letter: &mut Letter) -> bool {
    let json = letter
        .decoded_value()
        .and_then(|value| value.json.as_deref())
        .filter(|json| json.contains("\"stack"));
    let is_unread = letter.found_at.is_some() && letter.dialect().is_none();
    let Some(envelope) = json.filter(|_| is_unread).and_then(|json| serde_json::from_str::<Value>(json).ok())
    else {
        return false;
    };
    let has = |path: &str| envelope.pointer(path).is_some();
    let Some((name, _, paths)) = ENVELOPES.into_iter().find(|(_, own, paths)| has(own) && has(paths[3]))
    else {
        return false;
    };
    let text = |path: &str| envelope.pointer(path)?.as_str().map(String::from);
    let number = |name: &str| {
        envelope[name]
            .as_i64()
            .or_else(|| envelope[name].as_str()?.parse().ok())
            .filter(|number| *number >= 0)
    };
    let [value, r#type, message, trace, group] = paths.map(text);
    // Where an output could not be sent, it names that one's topic and no offset.
    let is_of_input = envelope["offset"] != -1;
    let bytes = || STANDARD.decode(text("/byteValue")?).ok();
    let value = value.map(String::into_bytes).or_else(bytes).filter(|_| is_of_input);
    let mut origin = KafkaOrigin::default();
    (origin.cluster, origin.topic, origin.offset) =
        (letter.cluster().map(String::from), text("/topic").filter(|_| is_of_input), number("offset"));
    (origin.partition, origin.group) = (
        number("partition").and_then(|number| number.try_into().ok()).filter(|_| is_of_input),
        group.clone(),
    );
    letter.consumer = group.unwrap_or_else(|| letter.consumer.clone());
    letter.failure.set_chain(vec![Link::new(r#type, message.unwrap_or_default())]);
    letter.failure.trace = trace;
    letter.failure.set_chain(
        Some(crate::trace::chain_of(&letter.failure))
            .filter(|chain| !chain.is_empty())
            .unwrap_or(letter.failure.chain.clone()),
    );
    let found = std::mem::replace(&mut letter.record.value, value.map(Into::into));
    letter.found_at.iter_mut().for_each(|at| (at.dialect, at.value) = (Some(name.into()), found.clone()));
    (letter.origin, letter.record.timestamp, letter.decoded) = (Some(Origin::Kafka(origin)), None, None);
    letter.incomplete = Some(Incomplete::Pointer);
    true
}
