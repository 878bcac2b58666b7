//! A part of `serve` that fails.

use restante_testkit::{Reply, WebServer};

use crate::alerts::{channel, hear};
use crate::support::web::Served;
use crate::support::{Desk, letter};

#[test]
fn a_part_that_panics_is_started_again_and_shows_in_readiness_sources_and_an_alert() {
    let hook = WebServer::start(|_| Reply::new(200, ""));
    let panicking = |times: u32| {
        let desk = Desk::sqlite();
        std::fs::create_dir(desk.path("inbox")).unwrap();
        desk.write("inbox/a.jsonl.gz", crate::pipelines::gzip(letter(0, serde_json::json!({})).to_string()));
        let stores = format!("[collect]\nstores = ['{}']", desk.path("inbox").display());
        desk.write("restante.toml", format!("{stores}\n[alerts]\nevery = '100ms'\n{}", channel(&hook)));
        let process = desk.spawn_failing(&format!("collect.read:{times}:panic"), "serve");
        (desk, process)
    };
    // This one stays down for as long as it takes to see that.
    let (_desk, process) = panicking(1000);
    let served = Served::of(process);
    hear(&served.process, &hook, &mut Vec::new(), &["firing part-failed"]);
    let unready = served.process.wait_for("a failure", || {
        Some(served.get("", "/readyz")).filter(|reply| reply.text().contains("a part has failed"))
    });
    assert_eq!(unready.status, 503);
    served.get("", "/sources").says(200, "panicked");
    drop(served);

    let (desk, process) = panicking(1);
    process.wait_for_output("has failed, and is started again");
    process.wait_for("the letter", || (desk.count("") == 1).then_some(()));
}
