//! A part of `serve` that fails.

use restante_testkit::{Reply, WebServer};

use crate::alerts::{channel, hear};
use crate::support::web::Served;
use crate::support::{Desk, letter};

#[test]
fn a_part_that_panics_is_started_again_and_shows_in_readiness_sources_and_an_alert() {
    let (desk, hook) = (Desk::sqlite(), WebServer::start(|_| Reply::new(200, "")));
    std::fs::create_dir(desk.path("inbox")).unwrap();
    desk.write("inbox/a.jsonl.gz", crate::pipelines::gzip(letter(0, serde_json::json!({})).to_string()));
    let stores = format!("[collect]\nstores = ['{}']", desk.path("inbox").display());
    desk.write("restante.toml", format!("{stores}\n[alerts]\nevery = '100ms'\n{}", channel(&hook)));
    let served = Served::of(desk.spawn_failing("collect.read:3:panic", "serve"));
    hear(&served.process, &hook, &mut Vec::new(), &["firing part-failed"]);
    let unready = served
        .process
        .wait_for("a failure", || Some(served.get("", "/readyz")).filter(|reply| reply.status != 200));
    unready.says(503, "a part has failed");
    served.get("", "/sources").says(200, "panicked");
    served.process.wait_for("the letter", || (desk.count("") == 1).then_some(()));
}
