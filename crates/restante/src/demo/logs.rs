//! The shop's web log, and the pipeline that ships it.

use std::path::Path;
use std::{fs, io};

use serde_json::json;

const LINES: u32 = 1000;

/// Writes the log and its schema, and returns the pipeline's table.
pub(super) fn pipeline(folder: &Path) -> io::Result<toml::Table> {
    let [source, schema, to] =
        ["web.log", "web.schema.json", "shipped.jsonl"].map(|name| folder.join(name).display().to_string());
    let mut random = fastrand::Rng::with_seed(7);
    fs::write(&source, (0..LINES).map(|number| line(number, &mut random) + "\n").collect::<String>())?;
    fs::write(&schema, json!({"properties": {"status": {"type": "integer"}}}).to_string())?;
    Ok(toml::toml! {
        source = source
        schema = schema
        to = to
        labels.server = "value.server"
    })
}

/// One server writes its status as text, and now and then a line is cut short.
fn line(number: u32, random: &mut fastrand::Rng) -> String {
    let server = random.u8(1..=20);
    let status = if server == 7 { json!("200") } else { json!(200) };
    let path = format!("/orders/o-{number}");
    let mut line = json!({"server": format!("web-{server}"), "path": path, "status": status}).to_string();
    if random.u8(..100) == 0 {
        line.pop();
    }
    line
}
