//! The service that `scripts/chaos` runs: `chaos-consumer BROKERS JOURNAL SPOOL [PROPERTY=VALUE]…`.
//! With no journal and spool, each given as `-`, it is the exactly-once service that writes an invoice for each order.
//! Each order says how it will fare, and each that is handled is noted in the journal.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use restante_kafka::{Consumer, HandlerError, Message, Order, Policy, Record, Retry, Spool, handler};

#[derive(serde::Deserialize)]
struct Purchase {
    fate: Fate,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Healthy,
    Flaky,
    Mendable,
    Hopeless,
}

fn decide(purchase: &Message<Purchase>) -> Result<(), HandlerError> {
    let is_replay = purchase.record().header("restante-replay-id").is_some();
    match purchase.fate {
        Fate::Flaky if purchase.attempt() == 1 => Err("the lock timed out".into()),
        Fate::Mendable if !is_replay => Err(HandlerError::permanent("the customer is not known yet")),
        Fate::Hopeless => Err(HandlerError::permanent("the order has no amount")),
        _ => Ok(()),
    }
}

fn place(purchase: &Message<Purchase>) -> String {
    format!("{} {}\n", purchase.partition(), purchase.offset())
}

fn bill(purchase: &Message<Purchase>, mut journal: &File) -> Result<(), HandlerError> {
    decide(purchase)?;
    // One write, so that a kill leaves no half line.
    Ok(journal.write_all(place(purchase).as_bytes())?)
}

async fn invoice(purchase: Message<Purchase>) -> Result<(), HandlerError> {
    // Before it can fail, since a failed attempt must leave nothing.
    purchase.emit("invoices", Record::new(place(&purchase)));
    decide(&purchase)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_ansi(false).init();
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [brokers, journal, spool, properties @ ..] = &arguments[..] else {
        anyhow::bail!("too few arguments")
    };
    let policy =
        Policy::new().retry(Retry::fixed(2, Duration::from_millis(5))).order(Order::Key { concurrency: 32 });
    let new = |group| {
        let properties = properties.iter().filter_map(|property| property.split_once('='));
        properties
            .fold(Consumer::new(brokers, group).topic("orders").policy(policy), |consumer, (name, value)| {
                consumer.property(name, value)
            })
    };
    if journal == "-" {
        return Ok(new("invoicing")
            .exactly_once()
            .dead_letter_topic("uninvoiced")
            .run(handler::json(invoice))
            .await?);
    }
    let journal: &File = Box::leak(Box::new(File::options().create(true).append(true).open(journal)?));
    let handler = handler::json(move |purchase| async move { bill(&purchase, journal) });
    Ok(new("billing").spool(Spool::new(spool)).run(handler).await?)
}
