//! The chain of places for letters.

use super::service::Service;
use crate::support::Desk;

#[test]
fn letters_go_to_the_first_place_that_takes_them() {
    let desk = Desk::sqlite();
    desk.write("app.log", "{\n");
    assert_eq!(desk.pipe("* --parse json --to out.jsonl --letters missing/dead.jsonl,dead.jsonl"), [0, 0, 1]);
    assert_eq!(desk.pipe("* --parse json --to out.jsonl --letters missing/dead.jsonl,dead.jsonl"), [0, 0, 0]);
    assert_eq!(desk.one("import dead.jsonl")["new"], 1);
}

#[test]
fn only_a_restantes_own_answer_acknowledges_letters() {
    for (answer, spooled) in [
        ("200 OK\n\n{\"new\":1,\"repeats\":0}", 0),
        ("200 OK\n\n<html>Sign in</html>", 1),
        ("302 Found\nlocation: /sign-in", 1),
        ("503 Down\n\n{\"detail\":\"the ledger is down\"}", 1),
    ] {
        let (desk, server) = (Desk::sqlite(), Service::start(move |_| answer.into()));
        desk.write("app.log", "{\n");
        let places = format!("--letters {},spool:spool --letters-token abc", server.url());
        assert_eq!(
            desk.pipe(&format!("app.log --name logs --parse json --to out.jsonl {places}")),
            [0, 0, 1]
        );
        let files = std::fs::read_dir(desk.path("spool/logs")).unwrap().flatten();
        assert_eq!(files.filter(|file| file.path().extension().is_some()).count(), spooled, "{answer}");

        let request = &server.requests()[0];
        assert_eq!(request.line, "POST /ingest/api/v1/letters HTTP/1.1");
        let headers = ["authorization", "content-type"].map(|name| request.headers[name].as_str());
        assert_eq!(headers, ["Bearer abc", "application/x-ndjson"]);
        desk.write("posted.jsonl", &request.body);
        assert_eq!(desk.one("import posted.jsonl")["new"], 1);
    }
}

#[cfg(feature = "services")]
#[test]
fn with_the_ledger_down_records_flow_and_the_checkpoint_waits_for_the_letter() {
    let mut desk = Desk::postgres();
    let (proxy, url) = desk.database.as_ref().unwrap().proxied();
    desk.ledger = url.to_string();
    proxy.cut();
    desk.write("app.log", format!("bad\n{}", super::numbered(0..3)));
    let run = "app.log --parse json --to out.jsonl";
    let process = desk.spawn(&format!("run {run}"));
    process.wait_for_output("(stalled)");
    desk.wait_for_lines(&process, &super::numbered(0..3));
    process.kill();

    let process = desk.spawn(&format!("run {run}"));
    process.wait_for_output("(stalled)");
    proxy.restore();
    assert!(process.wait().success());
    assert_eq!((desk.count("bad"), desk.text_of("out.jsonl")), (1, super::numbered(0..3)));
}

#[test]
fn a_spool_that_is_drained_as_the_run_ends_raises_no_alert() {
    let (desk, hook) = (Desk::sqlite(), Service::start(|_| "204 OK".into()));
    desk.write("app.log", "{\n");
    desk.pipe("app.log --name logs --parse json --to out.jsonl --letters missing/dead.jsonl,spool:spool");
    desk.write("restante.toml", format!("[channel.hook]\nkind = 'webhook'\nurl = '{}'", hook.url()));

    // The run's one record is delivered just after the first try at the spool has failed.
    let (tell, told) = std::sync::mpsc::channel();
    let (first, told) = (std::sync::Mutex::new(Some(tell)), std::sync::Mutex::new(told));
    let place = Service::start(move |_| match first.lock().unwrap().take() {
        Some(tell) => tell.send(()).map(|()| "503 Away".into()).unwrap(),
        None => "200 OK\n\n{\"new\":1,\"repeats\":0}".into(),
    });
    let sink = Service::start(move |_| told.lock().unwrap().recv().map(|()| "200 OK".into()).unwrap());
    desk.append("app.log", "{}\n");
    desk.pipe(&format!(
        "app.log --name logs --parse json --to {} --letters {},spool:spool",
        sink.url(),
        place.url()
    ));
    // The end of a slow run can cut off a retry, and the letter then comes once more.
    assert!(!place.taken().is_empty());
    assert!(hook.requests().iter().all(|request| !request.body.contains("ended with letters in its spool")));
}
