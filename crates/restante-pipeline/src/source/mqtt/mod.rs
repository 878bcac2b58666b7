//! MQTT 3.1.1 at QoS 1, in a session that the broker keeps between runs.
//!
//! Only rumqttc's packets are used. Its event loop cannot stop reading while it goes on acknowledging, and it ends
//! the connection at a packet that is too large, which the broker then sends again for ever.

mod client;
mod connection;
mod decoder;
mod session;
mod unacknowledged;

pub(crate) use client::Client;
pub(crate) use session::Session;
