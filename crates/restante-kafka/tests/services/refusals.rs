//! A dead-letter topic that takes nothing.

use restante_kafka::{HandlerError, Letter, LetterFile, Spool, Trouble, handler};
use restante_testkit::PrivateBroker;

use crate::support::*;

#[test]
fn a_denied_letter_holds_the_commit_or_waits_in_the_spool_until_access_is_granted() {
    let (broker, folder) = (PrivateBroker::launch(), tempfile::tempdir().unwrap());
    let kafka = Kafka::at(broker.address());
    let (plain, spooling) = (kafka.orders(1), kafka.orders(1));
    kafka.create("dead", 1, &[]);
    broker.deny_write("dead");
    kafka.write(&plain, None, numbers(0..10));
    kafka.write(&spooling, None, numbers(0..10));
    let start =
        || Running::start(kafka.consumer(&plain).dead_letter_topic("dead"), failing(|offset| offset == 5));

    // A stop commits all that may be committed.
    let running = start();
    let reason = running.wait_for_reason(Trouble::Stalled, "authorization");
    assert!(reason.contains("offset 5"), "{reason}");
    running.stop();
    assert_eq!(kafka.committed(&plain), Some(5));
    let running = start();
    running.wait_for(Trouble::Stalled);

    let copy = folder.path().join("copy.jsonl");
    let spooler =
        kafka.consumer(&spooling).dead_letter_topic("dead").spool(Spool::new(folder.path().join("spool")));
    let spooler = Running::start(spooler.copy_to(LetterFile::new(&copy)), failing(|offset| offset == 7));
    kafka.wait_for_commit(&spooling, 10);
    spooler.wait_for(Trouble::Fallback);
    spooler.wait_for(Trouble::Spooled);
    assert_eq!((kafka.committed(&plain), kafka.read("dead").len()), (Some(5), 0));

    broker.grant("dead");
    kafka.wait_for_commit(&plain, 10);
    running.wait_until_healthy();
    spooler.wait_until_healthy();
    spooler.stop();
    let letters: Vec<_> = kafka.read("dead").into_iter().map(|message| message.record).collect();
    assert_eq!(tally(origin_offsets(&letters)), [(5, 1), (7, 1)].into());
    let copy: Letter = serde_json::from_slice(&std::fs::read(copy).unwrap()).unwrap();
    let origin = copy.kafka_origin().unwrap();
    assert_eq!(
        (origin.position(), origin.cluster.as_deref()),
        (Some((&*spooling, 0, 7)), Some(kafka.cluster.id()))
    );
    running.stop();
}

#[test]
fn wrong_settings_fail_at_the_start_with_their_reason() {
    let kafka = Kafka::shared();
    let refusing = restante_testkit::Proxy::to(kafka.brokers().parse().unwrap());
    refusing.cut();
    for (consumer, reason) in [
        (kafka.consumer("orders").property("sasl.pasword", "secret"), "sasl.pasword"),
        (consumer(kafka.brokers(), "").topic("orders"), "group has no name"),
        (consumer(&refusing.address().to_string(), "billing").topic("orders"), "cannot reach Kafka at"),
    ] {
        let error =
            block_on(consumer.run_until(handler::raw(async |_| Ok(())), std::future::pending())).unwrap_err();
        assert!(error.to_string().contains(reason) && !error.to_string().contains("secret"), "{error}");
    }
}

#[test]
fn with_kafka_away_a_letter_waits_in_the_spool_and_all_recovers_by_itself() {
    let (mut broker, folder) = (PrivateBroker::launch(), tempfile::tempdir().unwrap());
    let kafka = Kafka::at(broker.address());
    let topic = kafka.orders(1);
    kafka.write(&topic, None, numbers(0..2));
    // Closing it lets every call through: after an outage longer than the session, the record comes again.
    let gate: &tokio::sync::Semaphore = Box::leak(Box::new(tokio::sync::Semaphore::new(0)));
    let handler = handler::raw(move |message| async move {
        if message.offset() == 1 {
            gate.acquire().await.unwrap_err();
            return Err(HandlerError::permanent("bad order"));
        }
        Ok(())
    });
    let running = Running::start(kafka.consumer(&topic).spool(Spool::new(folder.path())), handler);
    kafka.wait_for_commit(&topic, 1);
    broker.stop();
    gate.close();
    running.wait_for(Trouble::Source);
    running.wait_for(Trouble::Fallback);

    broker.start();
    kafka.wait_for_leaders(&topic);
    running.wait_until_healthy();
    kafka.write(&topic, None, numbers(2..3));
    kafka.wait_for_commit(&topic, 3);
    running.stop();
    assert_eq!(tally(origin_offsets(&kafka.dead_letters(&topic))).into_keys().collect::<Vec<_>>(), [1]);
}
