//! Two services on Restante's own library, and the traffic on which they fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use restante_engine::Stop;
use restante_kafka::{Classify, Consumer, HandlerError, Message, Producer, Record, handler};
use restante_rdkafka::{Cluster, Settings, Topic};
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Runtime;

/// Orders, and as many reports, that are there before the tour begins; and again before the console opens.
const BACKLOG: u32 = 1000;
/// Each topic, with the group that reads it.
const SERVICES: [(&str, &str); 2] = [("orders", "billing"), ("iot.reports", "telemetry")];

#[derive(Deserialize)]
struct Order {
    id: String,
    status: String,
}

#[derive(Debug, thiserror::Error)]
#[error("order {id} has unknown status '{status}'")]
struct UnknownStatus {
    id: String,
    status: String,
}

async fn bill(order: Message<Order>) -> Result<(), HandlerError> {
    order.stage("status");
    if !["PENDING", "PAID"].contains(&order.status.as_str()) {
        Err(UnknownStatus { id: order.id.clone(), status: order.status.clone() }).permanent()?;
    }
    Ok(())
}

#[derive(Deserialize)]
struct Envelope {
    payload: String,
}

#[derive(Deserialize)]
struct Report {
    celsius: f64,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} °C is outside what the sensor can measure")]
struct OutOfRange(f64);

async fn measure(envelope: Message<Envelope>) -> Result<(), HandlerError> {
    envelope.stage("parse");
    let report: Report = serde_json::from_str(&envelope.payload).permanent()?;
    envelope.stage("range");
    if !(-40.0..=85.0).contains(&report.celsius) {
        Err(OutOfRange(report.celsius)).permanent()?;
    }
    Ok(())
}

/// One app sends its status in lower case, and now and then an order has no id. One order is paid after it has failed.
fn order(number: u32, random: &mut fastrand::Rng) -> Record {
    const FAILS: u32 = 17;
    const IS_PAID: u32 = 600;
    let id = format!("o-{}", if number == IS_PAID { FAILS } else { number });
    let order = match (number, random.u8(..100)) {
        (IS_PAID, _) => json!({"id": id, "status": "PAID", "cents": 4200}),
        (FAILS, _) => json!({"id": id, "status": "pending", "cents": 4200}),
        (_, 0..2) => json!({"quantity": 1}),
        (_, 2..26) => json!({"id": id, "status": "pending", "cents": random.u32(500..9000)}),
        _ => json!({"id": id, "status": "PAID", "cents": random.u32(500..9000)}),
    };
    Record::new(order.to_string()).with_key(id)
}

/// Firmware 1.2 often reports in Fahrenheit, and any device can be cut off in mid-report.
fn report(random: &mut fastrand::Rng) -> Record {
    let device = random.u8(1..=40);
    let (model, firmware) =
        (["th-200", "th-100"][usize::from(device % 2)], if device.is_multiple_of(6) { "1.2" } else { "1.3" });
    let celsius = f64::from(random.u8(20..40));
    let reading = if firmware == "1.2" { (celsius * 1.8 + 32.0).round() } else { celsius };
    let mut payload =
        format!(r#"{{"model":"{model}","firmware":"{firmware}","celsius":{reading},"battery":97}}"#);
    if random.u8(..100) == 0 {
        payload.pop();
    }
    let envelope = json!({"topic": format!("iot/d-{device}/telemetry"), "payload": payload});
    Record::new(envelope.to_string()).with_key(format!("d-{device}"))
}

pub(super) struct Shop {
    /// Begins the name of every topic and group.
    pub(super) prefix: String,
}

/// The services at work; dropping it ends them.
pub(super) struct Trading {
    _runtime: Runtime,
    going_on: Arc<AtomicBool>,
}

impl Trading {
    /// Lets new traffic come.
    pub(super) fn go_on(&self) {
        self.going_on.store(true, Ordering::Relaxed);
    }
}

impl Shop {
    pub(super) fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into() }
    }

    fn topic(&self, name: &str) -> Topic {
        Topic { name: format!("{}{name}", self.prefix), partitions: 2 }
    }

    pub(super) fn topics(&self) -> Vec<Topic> {
        SERVICES
            .iter()
            .flat_map(|(topic, _)| [self.topic(topic), self.topic(&format!("{topic}.DLT"))])
            .collect()
    }

    pub(super) fn open(&self, settings: &Settings) -> Result<Trading> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let [orders, reports] = SERVICES.map(|(topic, _)| self.topic(topic).name);
        let [billing, telemetry] = SERVICES.map(|(topic, group)| {
            let consumer = Consumer::new(&settings.brokers, format!("{}{group}", self.prefix))
                .topic(self.topic(topic).name);
            settings
                .properties
                .iter()
                .fold(consumer, |consumer, (name, value)| consumer.property(name, value))
        });
        runtime.spawn(log_failure(billing.run_until(handler::json(bill), std::future::pending())));
        runtime.spawn(log_failure(telemetry.run_until(handler::json(measure), std::future::pending())));

        let builder = Producer::builder(&settings.brokers);
        let producer = settings
            .properties
            .iter()
            .fold(builder, |builder, (name, value)| builder.property(name, value))
            .build()?;
        let going_on = Arc::new(AtomicBool::new(false));
        let live = Arc::clone(&going_on);
        runtime.spawn(async move {
            let mut random = fastrand::Rng::with_seed(7);
            for number in 0..u32::MAX {
                while number >= BACKLOG && !live.load(Ordering::Relaxed) {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                if number >= 2 * BACKLOG {
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                producer.enqueue(&orders, order(number, &mut random)).await;
                producer.enqueue(&reports, report(&mut random)).await;
            }
        });
        Ok(Trading { _runtime: runtime, going_on })
    }

    /// Waits until both services have been through this many backlogs.
    pub(super) fn wait_for_backlog(&self, backlogs: u32, cluster: &Cluster, stop: &Stop) -> Result<()> {
        let began = Instant::now();
        for (topic, group) in SERVICES {
            let committed =
                || cluster.committed(&format!("{}{group}", self.prefix), self.topic(topic).each_partition());
            while committed().unwrap_or_default().values().sum::<i64>() < (backlogs * BACKLOG).into() {
                ensure!(!stop.wait(Duration::from_millis(100)), "the demo was stopped");
                ensure!(
                    began.elapsed() < Duration::from_secs(60),
                    "the demo's {group} service is not getting through its records"
                );
            }
        }
        Ok(())
    }
}

async fn log_failure(service: impl Future<Output = Result<(), restante_kafka::Error>>) {
    if let Err(error) = service.await {
        tracing::error!("a service of the demo has ended: {error}");
    }
}
