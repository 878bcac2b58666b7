//! The API and the pages, over HTTP.

mod access;
mod api;
mod audit;
mod forms;
mod masks;
mod reload;
mod remote;
mod roles;
mod stalls;
pub(crate) mod teams;

use serde_json::{Value, json};

use crate::support::web::{PATIENT, Served, token};
use crate::support::{Desk, letter};

const ROLES: [&str; 4] = ["intake", "viewer", "operator", "admin"];

/// A token named after each role, and a pipeline that takes the replays of `billing` with no Kafka.
fn serve(desk: &Desk, more: &str) -> Served {
    let tokens = String::from_iter(ROLES.map(|role| token(role, role, "")));
    let patient = if more.contains("query_timeout") { "" } else { PATIENT };
    desk.write(
        "restante.toml",
        format!("{more}\n{tokens}[pipeline.billing]\nsource = '*.log'\nto = 'out.jsonl'{patient}"),
    );
    desk.serve()
}

fn orders(count: u64) -> impl Iterator<Item = Value> {
    (0..count).map(|offset| letter(offset, json!({"record": {"value": format!(r#"{{"n":{offset}}}"#)}})))
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
