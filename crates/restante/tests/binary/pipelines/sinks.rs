//! HTTP services and commands.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde_json::json;

use super::numbered;
use super::service::Service;
use crate::support::Desk;

fn desk_with(numbers: std::ops::Range<u64>) -> Desk {
    let desk = Desk::sqlite();
    desk.write("app.log", numbered(numbers));
    desk
}

#[test]
fn a_status_says_what_becomes_of_a_record() {
    let desk = desk_with(0..5);
    let service = Service::start(|request| {
        let answer = match (request.body.as_str(), request.headers["restante-attempt"].as_str()) {
            (r#"{"n":0}"#, _) => "422 No\n\n{\"detail\": \"n must be above zero\"}",
            (r#"{"n":1}"#, _) | (r#"{"n":2}"#, "1") => "500 Oops",
            (r#"{"n":3}"#, _) => "409 Known",
            _ => "200 OK",
        };
        answer.into()
    });
    let flags = "--retries 2 --retry-delay 1ms --status 409=delivered -H 'Authorization: Bearer abc'";
    assert_eq!(desk.pipe(&format!("app.log --to {} {flags}", service.url())), [3, 0, 2]);
    let failure = |query| desk.one(&format!("letters stage:deliver {query}"))["failure"].clone();
    assert_eq!(failure("type:Http422")["message"], "422 Unprocessable Entity: n must be above zero");
    assert_eq!(
        json!([failure("type:Http422")["attempts"], failure("type:Http500")["attempts"]]),
        json!([1, 3])
    );

    let requests = service.requests();
    let mut keys = Vec::from_iter(requests.iter().map(|request| &request.headers["idempotency-key"]));
    keys.dedup();
    assert_eq!((requests.len(), keys.len()), (8, 5), "each record has one key, in all its attempts");
    let headers =
        ["authorization", "content-type", "restante-line"].map(|name| requests[0].headers[name].as_str());
    assert_eq!(headers, ["Bearer abc", "application/json", "1"]);
}

#[test]
fn an_outage_spends_no_attempt_and_retry_after_is_honoured() {
    let (desk, calls) = (desk_with(0..3), AtomicUsize::new(0));
    let answers = ["429 Slow\nretry-after: 2", "503 Away"];
    let service =
        Service::start(move |_| (*answers.get(calls.fetch_add(1, SeqCst)).unwrap_or(&"200 OK")).into());
    assert_eq!(desk.pipe(&format!("app.log --to {} --retries 0 --array", service.url())), [3, 0, 0]);
    assert_eq!(service.taken(), "[{\"n\":0},{\"n\":1},{\"n\":2}]\n");
    let requests = service.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
}

#[test]
fn a_rejected_batch_is_split_down_to_its_bad_record() {
    let desk = desk_with(0..200);
    desk.append("app.log", "not JSON\n");
    let service =
        Service::start(|request| if request.body.contains(":137}") { "400 No" } else { "200 OK" }.into());
    assert_eq!(desk.pipe(&format!("app.log --parse json --to {} --batch 128", service.url())), [199, 0, 2]);
    assert_eq!(service.taken(), numbered((0..200).filter(|n| *n != 137)));
    assert_eq!(desk.one("letters stage:deliver")["origin"]["line"], 138);
    assert!(service.requests().len() < 20);
}

#[test]
fn concurrency_is_used_and_bounded() {
    let (desk, most) = (desk_with(0..40), Arc::new(AtomicUsize::new(0)));
    let (seen, open, four) = (Arc::clone(&most), AtomicUsize::new(0), Barrier::new(4));
    let service = Service::start(move |_| {
        seen.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
        four.wait();
        open.fetch_sub(1, SeqCst);
        "200 OK".into()
    });
    assert_eq!(desk.pipe(&format!("app.log --to {} --concurrency 4", service.url())), [40, 0, 0]);
    assert_eq!(most.load(SeqCst), 4);
}

#[test]
fn a_commands_end_says_what_becomes_of_its_record() {
    let desk = Desk::sqlite();
    desk.write("app.log", "bad\nflaky\ncrash\njava\n$(touch injected); `id`\n");
    let script = r#"read -r record
        case $record in
          bad) echo 'looking' >&2; echo 'no such device' >&2; exit 65 ;;
          flaky) [ "$RESTANTE_ATTEMPT" = 2 ] || exit 75 ;;
          crash) kill -KILL $$ ;;
          hang) sleep 600 ;;
          java) printf 'a.Outer: no\n\tat a.B.c(B.java:1)\nCaused by: a.RootException: why\n\tat a.B.d(B.java:2)\n' >&2; exit 1 ;;
        esac
        echo "$RESTANTE_LINE $1 $record" >> handled"#;
    desk.write("handle.sh", script);
    let flags = "--to 'exec:sh handle.sh $HOME' --retries 1 --retry-delay 1ms";
    assert_eq!(desk.pipe(&format!("app.log {flags}")), [2, 0, 3]);
    // By itself, since any command can be too slow for a short timeout.
    desk.write("slow.log", "hang\n");
    assert_eq!(desk.pipe(&format!("slow.log {flags} --timeout 200ms")), [0, 0, 1]);
    assert_eq!(desk.text_of("handled"), "2 $HOME flaky\n5 $HOME $(touch injected); `id`\n");
    assert_eq!(desk.by("type", ""), json!({"Exit65": 1, "Crash": 1, "Timeout": 1, "a.RootException": 1}));
    let failure = &desk.one("export type:Exit65")["failure"];
    assert_eq!(
        json!([failure["message"], failure["trace"], failure["attempts"]]),
        json!(["no such device", "looking\nno such device\n", 1])
    );
}

#[test]
fn a_command_need_not_read_its_input_or_be_brief() {
    let desk = Desk::sqlite();
    desk.write("app.log", "x".repeat(1 << 20));
    assert_eq!(
        desk.pipe("app.log --to \"exec:sh -c 'seq 300000 >&2; exit 3'\" --status 3=permanent"),
        [0, 0, 1]
    );
    assert_eq!(desk.one("letters")["failure"]["message"], "300000");
}

/// The runner's tests show that no length of an outage spends a retry.
#[cfg(feature = "services")]
#[test]
fn a_sink_that_goes_away_in_the_middle_leaves_only_the_malformed_one() {
    use std::sync::OnceLock;

    use restante_testkit::Proxy;

    let desk = desk_with(0..700);
    desk.append("app.log", &format!("{{\"n\":\n{}", numbered(700..999)));
    let (proxy, cut) = (Arc::new(OnceLock::<Proxy>::new()), Arc::new(OnceLock::new()));
    let (front, once) = (Arc::clone(&proxy), Arc::clone(&cut));
    let service = Service::start(move |request| {
        if request.body == r#"{"n":500}"# && once.set(()).is_ok() {
            front.wait().cut();
            return "503 Going".into();
        }
        "200 OK".into()
    });
    let proxy = proxy.get_or_init(|| Proxy::to(service.address));
    let process = desk.spawn(&format!("--json run app.log --parse json --to http://{}", proxy.address()));
    process.wait_for_output("(outage)");
    proxy.restore();
    assert!(process.wait().success());
    assert_eq!(super::outcomes(&process.stdout()), [999, 0, 1]);
    assert!(service.taken() == numbered(0..999));
    assert_eq!(desk.one("letters")["origin"]["line"], 701);
}

#[test]
fn a_sink_that_takes_nothing_ends_the_run_after_a_few_letters() {
    let desk = desk_with(0..2000);
    let is_mended = Arc::new(AtomicUsize::new(0));
    let mended = Arc::clone(&is_mended);
    let service =
        Service::start(move |_| if mended.load(SeqCst) == 0 { "404 Not Found" } else { "200 OK" }.into());
    let run = format!("app.log --to {}?key=secret --batch 100", service.url());
    let (_, said) = desk.exits(1, &format!("run {run}"));
    assert!(
        said.contains(&format!("{} has taken no record, and answers 404", service.url()))
            && !said.contains("secret"),
        "{said}"
    );
    assert_eq!(desk.count(""), 10);

    let following = desk.spawn(&format!("run {run} --follow"));
    following.wait_for_output("has taken no record");
    is_mended.store(1, SeqCst);
    following.wait_for("the other records", || (service.taken() == numbered(20..2000)).then_some(()));
    assert_eq!(desk.count(""), 20);
}

#[test]
fn bad_records_end_no_run_once_one_was_taken_or_their_status_is_named() {
    let desk = desk_with(0..40);
    let service =
        Service::start(|request| if request.body == r#"{"n":5}"# { "200 OK" } else { "422 No" }.into());
    assert_eq!(desk.pipe(&format!("app.log --to {}", service.url())), [1, 0, 39]);
    desk.append("app.log", &numbered(40..80));
    assert_eq!(desk.pipe(&format!("app.log --to {} --status 422=permanent", service.url())), [0, 0, 40]);
}
