//! Tells Restante what became of replayed records. A thread of its own writes, so that no receipt delays or fails the
//! service.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use restante_core::Record;
use restante_core::replay::{Outcome, Receipt};
use restante_rdkafka::{Delivery, Purpose, Sender, Settings};

use crate::dead_letters::find_or_create;

const MOST_WAITING: usize = 100_000;
const MOST_IN_FLIGHT: usize = 10_000;
/// How long the last receipts may hold up the end of a run.
const LAST_RECEIPTS: Duration = Duration::from_secs(5);

pub(crate) struct Receipts {
    settings: Settings,
    /// With none, no receipt is written.
    topic: Option<String>,
    group: String,
    /// From the first receipt on. The receiver hears when the thread has ended.
    writer: Option<(SyncSender<Record>, Receiver<()>)>,
}

impl Receipts {
    pub(crate) fn new(settings: &Settings, topic: Option<String>, group: &str) -> Self {
        Self { settings: settings.clone(), topic, group: group.into(), writer: None }
    }

    /// Does nothing for a record that is no replay.
    pub(crate) fn send(&mut self, topic: &str, record: &Record, outcome: Outcome) {
        let Some((to, receipt)) = self.topic.as_ref().zip(Receipt::of(record, topic, &self.group, outcome))
        else {
            return;
        };
        let (queue, _) = self.writer.get_or_insert_with(|| {
            let ((queue, waiting), (running, ended)) = (mpsc::sync_channel(MOST_WAITING), mpsc::channel());
            let writer = Writer {
                settings: self.settings.clone(),
                topic: to.clone(),
                group: self.group.clone(),
                sender: None,
            };
            let write = move || {
                writer.run(&waiting);
                running.send(())
            };
            // Without the thread the queue is closed, and receipts count as lost.
            thread::Builder::new().name("restante-receipts".into()).spawn(write).ok();
            (queue, ended)
        });
        if queue.try_send(receipt.to_record()).is_err() {
            count("restante_lost_receipts_total", &self.group, 1);
        }
    }

    pub(crate) fn close(&mut self) {
        if let Some((queue, ended)) = self.writer.take() {
            drop(queue);
            ended.recv_timeout(LAST_RECEIPTS).ok();
        }
    }
}

struct Writer {
    settings: Settings,
    topic: String,
    group: String,
    sender: Option<Sender>,
}

impl Writer {
    fn run(mut self, waiting: &Receiver<Record>) {
        let mut is_failing = false;
        while let Ok(first) = waiting.recv() {
            let records = Vec::from_iter([first].into_iter().chain(waiting.try_iter().take(MOST_IN_FLIGHT)));
            let (written, trouble) = self.write(&records).unwrap_or_else(|error| (0, Some(error)));
            count("restante_sent_receipts_total", &self.group, written);
            count("restante_lost_receipts_total", &self.group, records.len() - written);
            if let Some(error) = trouble.as_ref().filter(|_| !is_failing) {
                tracing::warn!("receipts do not reach {}, so replays are not confirmed: {error}", self.topic);
            }
            is_failing = trouble.is_some();
            // The topic may have been deleted, or the producer have failed for good.
            self.sender.take_if(|_| is_failing);
        }
    }

    /// Returns how many were written, and why another was not.
    fn write(
        &mut self,
        records: &[Record],
    ) -> restante_rdkafka::Result<(usize, Option<restante_rdkafka::Error>)> {
        let sender = match &mut self.sender {
            Some(sender) => sender,
            none => {
                // A cluster that is away for a moment must not cost these receipts.
                find_or_create(&self.settings, "", self.topic.clone()).ok();
                none.insert(Sender::new(&self.settings, Purpose::Receipts)?)
            }
        };
        let (report, deliveries) = mpsc::channel();
        for record in records {
            let report = report.clone();
            sender.send(&self.topic, None, record, move |delivery| drop(report.send(delivery)));
        }
        let failures =
            Vec::from_iter(deliveries.iter().take(records.len()).filter_map(|delivery| match delivery {
                Delivery::Written { .. } => None,
                Delivery::Refused(error) | Delivery::Unknown(error) => Some(error),
            }));
        Ok((records.len() - failures.len(), failures.into_iter().next()))
    }
}

fn count(metric: &'static str, group: &str, receipts: usize) {
    metrics::counter!(metric, "consumer" => group.to_owned()).increment(receipts as u64);
}
