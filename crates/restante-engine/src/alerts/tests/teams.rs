//! Each team hears of its own letters.

use super::*;

fn with_team() -> (Bench, WebServer) {
    let server = WebServer::start(|_| Reply::new(204, ""));
    let toml = format!(
        "team.payments = ['consumer:payments', 'payments']\n[channel.payments]\nkind = 'webhook'\nurl = '{}'",
        server.url()
    );
    let bench = Bench::new(&toml);
    bench.fail(3, "no stock").store(2, "card declined", |letter| letter["consumer"] = "payments".into());
    (bench, server)
}

#[test]
fn a_teams_channel_hears_of_its_letters_and_no_others() {
    let (bench, server) = with_team();
    assert_eq!(
        bench.round()[0]["alerts"].as_array().unwrap().len(),
        2,
        "the common channel hears of each cause once"
    );
    let [told] = &server.take()[..] else { panic!("one notification") };
    assert_eq!(
        (&told.json()["alerts"][0]["rule"], told.body.contains("no stock")),
        (&json!("payments/new-cause"), false)
    );
}

#[test]
fn a_team_gets_one_report_a_week_from_any_number_of_instances() {
    let (bench, server) = with_team();
    let mut reports = Vec::new();
    for _ in 0..14 {
        bench.pass("24h");
        [&bench.watch, &bench.instance()]
            .into_iter()
            .for_each(|watch| watch.queue_reports(bench.now.get()).unwrap());
        (0..2).for_each(|_| bench.turn(&bench.watch));
        reports.extend(
            server.take().iter().map(|request| request.json()).filter(|told| told["type"] == "report"),
        );
    }
    let titles = Vec::from_iter(reports.iter().map(|report| report["title"].as_str().unwrap()));
    assert_eq!(
        titles,
        ["2 letters", "0 letters"].map(|count| format!("[report] The week of payments: {count} failed"))
    );
    let lines = reports[0]["lines"].to_string();
    assert!(
        lines.contains("08:00 UTC") && lines.contains("card declined") && !lines.contains("no stock"),
        "{lines}"
    );
    assert!(bench.received().iter().all(|told| told["type"] != "report"));
}
