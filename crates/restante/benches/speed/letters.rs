//! Collecting standard letters, the space that they take, and replaying them.

use std::cell::{LazyCell, RefCell};
use std::process::Stdio;
use std::time::{Duration, Instant};

use restante_kafka::Producer;
use restante_rdkafka::{Delivery, Isolation, Outgoing, Read, Reader, Settings, Writer};
use restante_testkit::{Database, services};

use crate::measure::{Run, java, self_timed, whole};
use crate::standard::{CAUSES, LABEL, Standard, TOPICS};
use crate::support::Desk;
use crate::support::kafka::Kafka;
use crate::table::{Table, verdict};
use crate::{Options, Side};

const MEMORY_LIMIT_MB: u64 = 200;
/// A replay's pass over the origin remembers each letter. The limit above is for the usual number of them.
const REPLAY_BYTES_A_LETTER: u64 = 150;
const USUAL_LETTERS: u64 = 200_000;
const SPACE_TARGET: u64 = 900;

pub(crate) struct Backlog {
    pub(crate) kafka: Kafka,
    pub(crate) origins: Vec<String>,
    topics: Vec<String>,
    letters: u64,
}

type Kept = RefCell<Vec<(Backlog, Desk)>>;

pub(crate) fn run(options: &Options) {
    let (letters, slow) = (options.size(USUAL_LETTERS), options.size(10_000));
    let backlog = LazyCell::new(|| Backlog::new(letters));
    // Each round of collecting leaves its ledger for a round of replaying, with topics that no other has written to.
    let (on_sqlite, on_postgres, tables) = <(RefCell<Vec<_>>, RefCell<Vec<_>>, RefCell<Vec<_>>)>::default();
    Table::new(options, format!("Collect {letters} letters"))
        .ours("Restante on SQLite", || Backlog::new(letters).collect(Desk::sqlite(), &on_sqlite))
        .ours("Restante on PostgreSQL", || Backlog::new(letters).collect(Desk::postgres(), &on_postgres))
        .peer("Restante, two instances on PostgreSQL", None, || backlog.collect_by_two())
        .peer("Spring, an insert for each", None, || backlog.insert("each", slow).0)
        .peer("Spring, JDBC batches", Some(5.0), || {
            let (run, table) = backlog.insert("batches", letters / 4);
            tables.borrow_mut().push(table);
            run
        })
        .peer("limit: read and discard", Some(0.3), || {
            whole(&mut Side::Discard { topics: backlog.topics.clone(), letters }.command(), letters).0
        })
        .print(Some(MEMORY_LIMIT_MB));

    println!("\nBytes a letter, with indexes");
    let file = std::fs::metadata(&on_sqlite.borrow()[0].1.ledger).unwrap().len();
    let database = on_postgres.borrow()[0].1.database.as_ref().map(size).unwrap();
    for (name, bytes) in
        [("Restante on SQLite", file / letters), ("Restante on PostgreSQL", database / letters)]
    {
        println!("  {name:42}{bytes:10}  target {SPACE_TARGET}: {}", verdict(bytes <= SPACE_TARGET));
    }
    if let Some(table) = tables.borrow().first() {
        println!("  {:42}{:10}", "the trace in each row, on PostgreSQL", size(table) / (letters / 2));
    }

    let replay = |kept: &Kept| kept.borrow_mut().pop().map(|(backlog, desk)| backlog.replay(&desk)).unwrap();
    Table::new(options, format!("Replay {letters} letters"))
        .ours("Restante on SQLite", || replay(&on_sqlite))
        .ours("Restante on PostgreSQL", || replay(&on_postgres))
        .peer("Spring: read a row, send, wait, mark it", Some(50.0), || {
            let table = tables.borrow_mut().pop().unwrap();
            backlog.sending(slow, || java("Replay", slow / 2, &[&services().kafka, table.url()]).0)
        })
        .peer("limit: produce from memory", None, || {
            let side = Side::Produce { topic: backlog.origins[0].clone(), letters };
            backlog.sending(letters, || self_timed(&mut side.command(), 0, letters).0)
        })
        .print(Some(
            MEMORY_LIMIT_MB + letters.saturating_sub(USUAL_LETTERS) * REPLAY_BYTES_A_LETTER / 1_000_000,
        ));
}

fn number(database: &Database, query: &str) -> u64 {
    database.connect().query_one(query, &[]).unwrap().get::<_, i64>(0).cast_unsigned()
}

fn size(database: &Database) -> u64 {
    number(database, "SELECT SUM(pg_total_relation_size(relid))::BIGINT FROM pg_stat_user_tables")
}

impl Backlog {
    pub(crate) fn new(letters: u64) -> Self {
        let kafka = Kafka::new(&Desk::sqlite());
        let make = |suffix| {
            Vec::from_iter((0..TOPICS).map(|index| kafka.topic(&format!("orders{index}{suffix}"), 4, &[])))
        };
        let (origins, topics) = (make(""), make(".DLT"));
        for (index, (origin, topic)) in (0..).zip(origins.iter().zip(&topics)) {
            let standard = || (index..letters).step_by(TOPICS as usize).map(Standard::new);
            kafka.send(topic, standard().map(|letter| letter.dead(origin)));
            let original = |letter: Standard| Outgoing {
                topic: origin.clone(),
                partition: Some(letter.position.0),
                record: letter.original(),
            };
            let deliveries = Writer::new(kafka.cluster.settings())
                .unwrap()
                .send(&Vec::from_iter(standard().map(original)));
            assert!(deliveries.iter().all(|delivery| matches!(delivery, Delivery::Written { .. })));
        }
        Self { kafka, origins, topics, letters }
    }

    fn collect(self, desk: Desk, kept: &Kept) -> Run {
        self.kafka.configure(&desk, LABEL);
        let (run, _) = whole(&mut desk.command("collect --until-end"), self.letters);
        assert_eq!((desk.count(""), desk.json("causes").len()), (self.letters, CAUSES));
        kept.borrow_mut().push((self, desk));
        run
    }

    /// Each takes half of the topics. Their CPU time and memory are not measured.
    fn collect_by_two(&self) -> Run {
        let desk = Desk::postgres();
        self.kafka.configure(&desk, LABEL);
        desk.import([]);
        let (mut client, began) = (desk.database.as_ref().unwrap().connect(), Instant::now());
        let start = |topics: &[String]| {
            desk.command(&format!("collect --until-end --topics '^({})$'", topics.join("|")))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        };
        let (mut both, mut looks, mut waits) =
            (Vec::from_iter(self.topics.chunks(self.topics.len() / 2).map(start)), 0, [0; 2]);
        while both.iter_mut().any(|child| child.try_wait().unwrap().is_none()) {
            let waiting = "SELECT wait_event = 'advisory' FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
            client
                .query(waiting, &[])
                .unwrap()
                .iter()
                .for_each(|row| waits[usize::from(row.get::<_, bool>(0))] += 1);
            looks += 2;
            std::thread::sleep(Duration::from_millis(25));
        }
        let rate = self.letters as f64 / began.elapsed().as_secs_f64();
        assert_eq!(desk.count(""), self.letters);
        let [rows, writers] = waits.map(|waits| 100 * waits / looks);
        println!(
            "Two instances waited {writers}% of their time for the writers' lock, and {rows}% for rows."
        );
        Run { rate, cpu: 0.0, peak_mb: 0 }
    }

    fn insert(&self, how: &str, timed: u64) -> (Run, Database) {
        let database = Database::create();
        let (run, _) =
            java("Collect", timed, &[&services().kafka, &self.topics.join(","), database.url(), how]);
        assert_eq!(number(&database, "SELECT COUNT(*) FROM letters"), 2 * timed);
        (run, database)
    }

    fn replay(&self, desk: &Desk) -> Run {
        let mut command = desk.command("replay state:open --canary 0 --yes");
        let run = self.sending(self.letters, || whole(&mut command, self.letters).0);
        assert_eq!(desk.count("state:replayed"), self.letters);
        run
    }

    /// Checks that the work sends exactly this many records.
    fn sending(&self, records: u64, work: impl FnOnce() -> Run) -> Run {
        let sent = || self.origins.iter().map(|topic| self.kafka.size(topic)).sum::<i64>().cast_unsigned();
        let (before, run) = (sent(), work());
        assert_eq!(sent() - before, records);
        run
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.origins
            .iter()
            .chain(&self.topics)
            .for_each(|topic| drop(self.kafka.cluster.delete_topic(topic)));
    }
}

pub(crate) fn discard(topics: &[String], mut letters: u64) {
    let reader = Reader::new(&Settings::new(&services().kafka), "discard", Isolation::Committed).unwrap();
    let starts = topics.iter().flat_map(|topic| (0..4).map(|partition| ((topic.clone(), partition), 0)));
    reader.assign(&starts.collect()).unwrap();
    while letters > 0 {
        letters -= u64::from(matches!(reader.poll(Duration::from_secs(1)), Some(Read::Message(_))));
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn produce(topic: &str, letters: u64) {
    let records = Vec::from_iter((0..letters).map(|number| Standard::new(number).original()));
    let (began, producer) = (Instant::now(), Producer::builder(&services().kafka).build().unwrap());
    for record in records {
        producer.enqueue(topic, record).await;
    }
    producer.flush().await.unwrap();
    println!("{} 0", began.elapsed().as_secs_f64());
}
