//! Sending one batch once: note where the targets end, store that, send, and store what came of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restante_core::LetterId;
use restante_ledger::{Delay, Lease, Sending, Settled};
use restante_rdkafka::{Cluster, Delivery, ErrorKind, Waiting, Writer};

use super::prepare::{self, Parcel, Prepared};
use super::read_back::{MARGIN, Mark};
use super::route::Refused;
use super::worker::{PATIENCE, Worker};
use crate::stop::Trouble;
use crate::{Error, Result};

/// A broker that is silent this long may hold requests unread.
const SLOW: Duration = Duration::from_secs(5);

impl Worker<'_> {
    /// Returns whether every letter was sent or has failed for good; the others are pending again.
    pub(super) fn fly(&mut self, Prepared { parcels, passengers, refused }: Prepared) -> Result<bool> {
        Ok(self.produce(parcels, refused)? && self.pass(passengers)?)
    }

    fn produce(&mut self, mut parcels: Vec<Parcel>, refused: Vec<(LetterId, Refused)>) -> Result<bool> {
        let (ledger, lease) = (&self.office.ledger, self.lease);
        let mut settled = Settled { failed: refused, ..Settled::default() };
        parcels.iter_mut().for_each(|parcel| parcel.stamp(&lease.job));
        let sendings = parcels.iter().flat_map(|parcel| {
            let members = parcel.members.iter();
            members.map(|(letter, route)| Sending {
                letter: prepare::id(letter),
                lead: parcel.lead(),
                redirected: route.redirected,
            })
        });
        let sendings: Vec<_> = sendings.collect();
        let mut by_cluster: BTreeMap<&str, Vec<&Parcel>> = BTreeMap::new();
        parcels
            .iter()
            .for_each(|parcel| by_cluster.entry(parcel.destination.cluster.id()).or_default().push(parcel));
        // One cluster to a batch, so that it has one writer to wait for.
        let mut whole = by_cluster.len() <= 1;
        let Some((id, parcels)) = by_cluster.pop_first() else {
            ledger.batches().settle(lease, &[], &settled)?;
            return Ok(true);
        };
        let cluster = Arc::clone(&parcels[0].destination.cluster);
        let mut writer = self.writers.remove(id).map_or_else(|| Writer::new(cluster.settings()), Ok)?;
        let marks = match marks(&cluster, &parcels) {
            // A target was deleted. Routed afresh, its letters fail with the reason, and the others go on.
            Err(Error::Kafka(error)) if error.kind == ErrorKind::Missing => {
                self.preparer.router.forget();
                return Ok(false);
            }
            marks => marks?,
        };

        // From here until `settle`, a crash leaves a batch, which the next process reads back.
        self.in_doubt = true;
        let began = Instant::now();
        if !ledger.batches().begin(lease, &sendings, &marks)? {
            return Ok(false);
        }
        if began.elapsed() >= Lease::TERM {
            // It was frozen or cut off, and another process may have read the targets back by now.
            return Ok(false);
        }
        let (deliveries, was_slow) = self.send(&mut writer, &parcels, began);
        if was_slow && self.unseen > 0 {
            // What holds this batch up may have held up the one that was read back.
            ledger.replays().doubt(lease, self.unseen)?;
        }
        self.unseen = 0;
        if let Some(error) = deliveries.iter().find_map(doubt) {
            return Err(Error::Unsure(error.to_string()));
        }

        // Kafka refuses a whole batch for one bad record, so only a record that is refused alone has failed.
        let refusals = deliveries.iter().filter(|delivery| matches!(delivery, Delivery::Refused(_))).count();
        let mut trouble = None;
        for (parcel, delivery) in parcels.iter().zip(deliveries) {
            let topic = &parcel.outgoing.topic;
            match delivery {
                Delivery::Written { partition, offset } => {
                    settled.records += 1;
                    for (letter, route) in &parcel.members {
                        let sent_position = prepare::sent_position(letter, Some(route), id, topic, partition);
                        settled.sent.entry(sent_position).or_default().push((prepare::id(letter), offset));
                    }
                }
                Delivery::Refused(error) | Delivery::Unknown(error) => match error.kind {
                    ErrorKind::Other => trouble = Some(error),
                    ErrorKind::TooLarge | ErrorKind::Invalid if refusals > 1 => whole = false,
                    _ => {
                        let reason = format!("{topic} refused it: {error}");
                        settled.failed.extend(
                            parcel.members.iter().map(|(letter, _)| (prepare::id(letter), reason.clone())),
                        );
                    }
                },
            }
        }
        ledger.batches().settle(
            lease,
            &Vec::from_iter(sendings.iter().map(|sending| sending.letter)),
            &settled,
        )?;
        (self.in_doubt, self.late) = (false, 0);
        self.hold_off(writer.throttled_for());
        if refusals == 0 {
            self.writers.insert(id.into(), writer);
        }
        let has_bad_record = refusals > 1 && trouble.is_none() && !whole;
        self.resize(has_bad_record.then_some(refusals / 2).or(was_slow.then_some(parcels.len() / 2)));
        trouble.map_or(Ok(whole), |error| Err(error.into()))
    }

    /// Waits for every answer as long as the broker works on them. Returns whether it was slow, too.
    fn send(&mut self, writer: &mut Writer, parcels: &[&Parcel], granted: Instant) -> (Vec<Delivery>, bool) {
        let (mut was_slow, mut trouble) = (false, Trouble::default());
        self.renewal.begin_send(granted);
        let deliveries = writer.send_while(parcels.iter().map(|parcel| &parcel.outgoing), |waiting| {
            let Waiting { silent_for, throttled_for } = waiting;
            if silent_for >= SLOW {
                trouble.report(format_args!("replay {} waits: Kafka does not answer", self.lease.job));
            }
            let is_slow = silent_for >= SLOW || !throttled_for.is_zero();
            was_slow |= is_slow;
            let patience = if self.stop.is_set() { 2 * SLOW } else { PATIENCE };
            self.renewal.report(Delay { is_slow, throttled_for }) && silent_for < patience
        });
        if self.renewal.end_send() >= MARGIN {
            self.late = parcels.iter().map(|parcel| parcel.members.len()).sum();
        }
        (deliveries, was_slow || !writer.throttled_for().is_zero())
    }
}

/// Why a record's fate is not known. Its partition was there for the marks, so it may only seem to be missing.
fn doubt(delivery: &Delivery) -> Option<&restante_rdkafka::Error> {
    match delivery {
        Delivery::Unknown(error) => Some(error),
        Delivery::Refused(error) if error.kind == ErrorKind::Missing => Some(error),
        Delivery::Refused(_) | Delivery::Written { .. } => None,
    }
}

fn marks(cluster: &Cluster, parcels: &[&Parcel]) -> Result<String> {
    let mut partitions = std::collections::BTreeSet::new();
    for Parcel { destination, outgoing, .. } in parcels {
        let possible =
            outgoing.partition.map_or(0..destination.topic.partitions, |partition| partition..partition + 1);
        partitions.extend(possible.map(|partition| (outgoing.topic.as_str(), partition)));
    }
    let ends =
        cluster.ends(partitions.into_iter().map(|(topic, partition)| (topic.to_owned(), partition)))?;
    let marks = ends.into_iter().map(|((topic, partition), end)| Mark {
        cluster: cluster.id().into(),
        topic,
        partition,
        end,
    });
    serde_json::to_string(&Vec::from_iter(marks)).map_err(|error| Error::Failed(error.to_string()))
}
