//! The standard letter: a 300-byte JSON value, with Spring's headers and a real trace whose messages vary.

use restante_core::Record;

use crate::support::kafka::{dead, trace};

pub(crate) const TOPICS: u64 = 10;
pub(crate) const CAUSES: usize = TOPICS as usize * FAULTS.len();
pub(crate) const LABEL: &str = "[[label]]\nname = 'device_id'\nfrom = 'value.device_id'";
const FAULTS: [&str; 5] =
    ["gave no answer", "closed the connection", "is overloaded", "refused the card", "sent no receipt"];

pub(crate) struct Standard {
    number: u64,
    pub(crate) key: String,
    pub(crate) device: String,
    pub(crate) value: String,
    pub(crate) fault: &'static str,
    pub(crate) message: String,
    /// The partition and offset, in the topic `number % TOPICS`.
    pub(crate) position: (i32, i64),
}

impl Standard {
    pub(crate) fn new(number: u64) -> Self {
        let (key, device) = (format!("ord{number}"), format!("d-{}", number.wrapping_mul(7919) % 20_000));
        let mut random = fastrand::Rng::with_seed(number);
        let mut value = format!(r#"{{"id":"{key}","device_id":"{device}","note":""#);
        value.extend(std::iter::repeat_with(|| random.alphanumeric()).take(298 - value.len()));
        let index = (number / TOPICS).cast_signed();
        let fault = FAULTS[index as usize % FAULTS.len()];
        let message = format!("gateway {fault} for {key} in {} ms", number % 9000);
        Self {
            number,
            key,
            device,
            value: value + "\"}",
            fault,
            message,
            position: ((index % 4) as i32, index / 4),
        }
    }

    pub(crate) fn trace(&self) -> String {
        trace(&self.message).replace("ord1001", &self.key)
    }

    pub(crate) fn original(&self) -> Record {
        let mut random = fastrand::Rng::with_seed(!self.number);
        let parent = format!("00-{:032x}-{:016x}-01", random.u128(..), random.u64(..));
        Record::new(self.value.clone()).with_key(self.key.clone()).with_header("traceparent", parent)
    }

    pub(crate) fn dead(&self, topic: &str) -> Record {
        let listener =
            "Listener method 'public void com.shop.OrderListener.charge(java.lang.String)' threw exception";
        let now = jiff::Timestamp::now().as_millisecond();
        dead(self.original(), topic, self.position, "billing")
            .with_header(
                "kafka_dlt-exception-fqcn",
                "org.springframework.kafka.listener.ListenerExecutionFailedException",
            )
            .with_header("kafka_dlt-exception-cause-fqcn", "com.shop.OrderException")
            .with_header("kafka_dlt-exception-message", format!("{listener}; could not charge {}", self.key))
            .with_header("kafka_dlt-exception-stacktrace", self.trace())
            .with_header("kafka_dlt-original-timestamp", now.to_be_bytes().to_vec())
            .with_header("kafka_dlt-original-timestamp-type", "CreateTime")
    }
}
