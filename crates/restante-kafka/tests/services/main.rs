//! The producer and the consumer on real Kafka.

mod crashes;
mod dead_letters;
mod exactly_once;
mod groups;
mod producing;
mod receipts;
mod refusals;
mod support;
