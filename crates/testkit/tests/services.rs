//! The faults that the testkit injects are real: a test that relies on one cannot pass by accident.

use postgres::error::SqlState;
use postgres::{Client, NoTls};
use restante_testkit::{Database, Launch, Mode, PrivateBroker, Process, jvm};

#[test]
fn a_database_is_private_and_goes_away() {
    let (first, second) = (Database::create(), Database::create());
    let mut lingering = first.connect();
    lingering.batch_execute("CREATE TABLE letters ()").unwrap();
    second.connect().batch_execute("CREATE TABLE letters ()").unwrap();

    let url = first.url().to_owned();
    drop(first);
    let refusal = Client::connect(&url, NoTls).err().expect("the database is gone");
    assert_eq!(refusal.code(), Some(&SqlState::INVALID_CATALOG_NAME));
}

#[test]
fn a_cut_proxy_breaks_old_and_new_connections_until_restored() {
    let database = Database::create();
    let (proxy, url) = database.proxied();
    let mut client = Client::connect(&url, NoTls).unwrap();
    client.batch_execute("CREATE TABLE letters ()").unwrap();

    proxy.cut();
    assert!(client.batch_execute("TABLE letters").is_err());
    assert!(Client::connect(&url, NoTls).is_err());

    proxy.restore();
    Client::connect(&url, NoTls).unwrap().batch_execute("TABLE letters").unwrap();
}

#[test]
fn a_private_broker_denies_and_grants_writes_and_keeps_records_over_a_restart() {
    let mut broker = PrivateBroker::launch();
    let creation = tool(&broker, "TopicCommand", &["--create", "--partitions", "1"]);
    assert!(creation.wait().success());

    broker.deny_write("orders");
    assert!(produce(&broker, "refused").contains("TopicAuthorizationException"));
    broker.grant("orders");
    produce(&broker, "accepted");

    broker.restart();
    let program = Launch::spring(&[(Mode::Healthy, "orders", "after")]).on(broker.address()).start();
    assert_eq!(program.wait_for_handled(1)[0].value.as_deref(), Some(&b"accepted"[..]));
    assert_eq!(program.stop().len(), 1);
}

/// Starts one of Kafka's tools on the topic `orders`.
fn tool(broker: &PrivateBroker, class: &str, options: &[&str]) -> Process {
    let classpath = std::env::var("TEST_KAFKA_CLASSPATH").expect("the services are up");
    let mut command = jvm();
    command.args(["-cp", &classpath]).arg(format!("org.apache.kafka.tools.{class}")).args(options);
    Process::spawn(command.args(["--topic", "orders", "--bootstrap-server", broker.address()]))
}

/// Sends one record to `orders` with Kafka's console producer, and returns its log.
fn produce(broker: &PrivateBroker, value: &str) -> String {
    // By default it gives up after four tries of 1.5 s.
    let producer = tool(broker, "ConsoleProducer", &["--request-timeout-ms", "60000"]);
    producer.send_line(value);
    producer.close_stdin();
    producer.wait();
    producer.stderr()
}
