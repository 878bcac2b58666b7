//! Receipts from real consumers: the Spring Boot starter's example, and the manual's lines for Python and Go.

use std::process::Command;

use restante_core::Record;
use restante_testkit::{Process, services, wait_until};
use serde_json::json;

use crate::support::kafka::{Kafka, dead, order};
use crate::support::{Desk, ROOT};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap()
}

fn handled(process: &Process) -> Vec<String> {
    process.stdout().lines().filter_map(|line| Some(line.strip_prefix("handled ")?.to_owned())).collect()
}

/// A receipt can come after the commit, and the long settle time keeps inference from deciding first.
fn configure(kafka: &Kafka, desk: &Desk, receipts: &str, group: &str) {
    kafka.configure(desk, &format!("receipts = '{receipts}'\n[consumer.'{group}']\nsettle = '5m'"));
}

fn wait_for_commits(kafka: &Kafka, group: &str, topic: &str) {
    let is_past = || {
        Some(*kafka.cluster.committed(group, [(topic.into(), 0)]).ok()?.values().next()? == kafka.size(topic))
    };
    wait_until("the group's commit", || is_past().filter(|is_past| *is_past));
}

fn a_service_with_the_starter_goes_from_failure_to_a_confirmed_recovery(generation: &str, desk: &Desk) {
    let kafka = Kafka::new(desk);
    let (orders, receipts, billing, email) =
        (kafka.topic("orders", 1, &[]), kafka.name("receipts"), kafka.name("billing"), kafka.name("email"));
    configure(&kafka, desk, &receipts, &billing);
    let start = |group: &str, is_mended: bool| {
        let mut java = restante_testkit::jvm();
        java.args(["-jar", &format!("{}/{generation}.jar", variable("TEST_SPRING_EXAMPLE"))]);
        java.arg(format!("--spring.kafka.bootstrap-servers={}", services().kafka))
            .arg(format!("--spring.kafka.consumer.group-id={group}"));
        java.arg(format!("--billing.topic={orders}")).arg(format!("--billing.mended={is_mended}"));
        Process::spawn(
            java.arg(format!("--restante.receipts.topic={receipts}")).arg("--restante.retry.retries=0"),
        )
    };
    let with_coupon = |number| {
        Record::new(format!(r#"{{"id":"o-{number}", "status":"paid", "quantity":2, "coupon":"SPRING"}}"#))
            .with_key(format!("o-{number}"))
    };
    kafka.send(&orders, (0..12).map(with_coupon));
    let (service, other) = (start(&billing, false), start(&email, true));
    [&billing, &email].into_iter().for_each(|group| wait_for_commits(&kafka, group, &orders));
    assert_eq!((desk.collect(), desk.count("value.coupon:SPRING")), (12, 12));

    let fix = "--fix '.status |= ascii_upcase' --yes --wait";
    desk.fails(1, &format!("replay key:o-0 {fix}"), "other-groups");
    desk.run(&format!("replay key:o-0 {fix} --accept other-groups"));
    wait_until("the other group's receipt", || (kafka.size(&receipts) == 2).then_some(()));
    desk.collect();
    desk.run(&format!("replay state:open {fix}"));

    let job = desk.json("replays list --all").remove(0);
    assert_eq!(
        (&job["sent"], &job["confirmed"], desk.by("state", "")),
        (&json!(11), &json!(11), json!({"recovered": 12}))
    );
    wait_for_commits(&kafka, &email, &orders);
    assert_eq!((handled(&service).len(), handled(&other).len()), (12, 12));
    let last = kafka.read(&orders).pop().unwrap().record.value.unwrap();
    assert!(str::from_utf8(&last).unwrap().contains("SPRING"));
}

#[test]
fn the_starter_confirms_a_recovery_on_boot_3() {
    a_service_with_the_starter_goes_from_failure_to_a_confirmed_recovery("boot3", &Desk::sqlite());
}

#[test]
fn the_starter_confirms_a_recovery_on_boot_4() {
    a_service_with_the_starter_goes_from_failure_to_a_confirmed_recovery("boot4", &Desk::postgres());
}

#[test]
fn the_manuals_lines_for_python_and_go_filter_and_send_receipts() {
    let read = |path: &str| std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap();
    let (manual, script) = (read("docs/receipts.md"), format!("{ROOT}/tests/consumers/consumer.py"));
    let programs = [
        ("python", "consumer.py", vec![variable("TEST_CONFLUENT_PYTHON"), script]),
        ("go", "main.go", vec![variable("TEST_GO_CONSUMER")]),
    ];
    for (language, source, program) in programs {
        let lines = manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
        assert!(read(&format!("tests/consumers/{source}")).contains(lines), "the manual's {language}");

        let desk = Desk::sqlite();
        let kafka = Kafka::new(&desk);
        let ((orders, dead_letters), receipts) = (kafka.orders(1), kafka.topic("receipts", 1, &[]));
        let groups = [kafka.name("billing"), kafka.name("email")];
        configure(&kafka, &desk, &receipts, &groups[0]);
        let position = kafka.send(&orders, [order(1, "paid")])[0];
        kafka.send(&dead_letters, [dead(order(1, "paid"), &orders, position, &groups[0])]);
        let [billing, email] = groups.each_ref().map(|group| {
            kafka.commit(group, &orders, 1);
            Process::spawn(Command::new(&program[0]).args(&program[1..]).args([
                &services().kafka,
                &orders,
                group,
                &receipts,
            ]))
        });
        desk.collect();
        desk.run("replay state:open --yes --wait --accept other-groups");
        email.wait_for("both receipts", || (kafka.size(&receipts) == 2).then_some(()));
        assert_eq!(
            (
                desk.one("replays list --all")["confirmed"].take(),
                handled(&billing).len(),
                handled(&email).len()
            ),
            (json!(1), 1, 0)
        );
    }
}
