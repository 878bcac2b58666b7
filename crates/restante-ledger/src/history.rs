//! A letter's history: the audit entries that changed it, and its sends.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use restante_core::{BrokerKind, Event, State};
use restante_sql::{Sql, Tx, sql};

use crate::columns::{InState, Time};
use crate::sends::{self, Send};
use crate::{Outcome, Result};

pub(crate) fn of(tx: &mut Tx, seqs: &[i64]) -> Result<HashMap<i64, Vec<Event>>> {
    let seqs = Vec::from_iter(BTreeSet::from_iter(seqs.iter().copied()));
    let mut events: HashMap<i64, Vec<Event>> = HashMap::new();
    let changes: Vec<(i64, InState, Time, String, Option<String>)> = tx.all(&sql!(
        "SELECT h.seq, h.state, a.at, a.actor, a.detail FROM history h JOIN audit a ON a.seq = h.audit WHERE ? ORDER BY h.audit",
        Sql::among("h.seq", &seqs)
    ))?;
    for (seq, InState(state), Time(at), actor, detail) in changes {
        let mut event = Event::new(at, if state == State::Open { "restored" } else { state.as_str() });
        (event.actor, event.detail) = (Some(actor), detail);
        events.entry(seq).or_default().push(event);
    }
    add_sends(tx, &seqs, &mut events)?;
    events.values_mut().for_each(|events| events.sort_by_key(|event| event.at));
    Ok(events)
}

fn add_sends(tx: &mut Tx, seqs: &[i64], events: &mut HashMap<i64, Vec<Event>>) -> Result<()> {
    let sends = sends::of_letters(tx, &Sql::among("l.seq", seqs))?;
    if sends.is_empty() {
        return Ok(());
    }
    let jobs = Sql::list(BTreeSet::from_iter(sends.iter().map(|(at, _)| at.replay)));
    let jobs: Vec<(i64, String, String, Time, Option<String>)> =
        tx.all(&sql!("SELECT seq, id, actor, created_at, summary FROM replays WHERE seq IN ?", jobs))?;
    let jobs = HashMap::<_, _>::from_iter(jobs.iter().map(|job| (job.0, job)));
    let positions = Sql::list(BTreeSet::from_iter(sends.iter().filter_map(|(_, send)| Some(send.landed?.0))));
    let positions: Vec<(i64, String, String, i64)> =
        tx.all(&sql!("SELECT id, cluster, topic, partition FROM sent_positions WHERE id IN ?", positions))?;
    let positions =
        HashMap::<_, _>::from_iter(positions.into_iter().map(|(id, cluster, topic, partition)| {
            (id, (BrokerKind::of_cluster(&cluster), topic, partition))
        }));
    let errors: Vec<(i64, i64, String)> =
        tx.all(&sql!("SELECT seq, replay, error FROM refusals WHERE ?", Sql::among("seq", seqs)))?;
    let mut errors =
        HashMap::<_, _>::from_iter(errors.into_iter().map(|(seq, replay, error)| ((seq, replay), error)));

    for (at, Send { seq, landed, ended_at, outcome, .. }) in sends.into_iter().rev() {
        let Some((_, id, actor, created_at, summary)) = jobs.get(&at.replay) else { continue };
        let event = |at: i64, action: &str, detail: Option<String>| {
            let mut event = Event::new(Timestamp::from_millisecond(at).unwrap_or_default(), action);
            (event.replay, event.detail) = (Some(id.clone()), detail);
            event
        };
        let mut claimed = event(created_at.0.as_millisecond(), "claimed", summary.clone());
        claimed.actor = Some(actor.clone());
        let landed = landed.and_then(|(position, offset)| match positions.get(&position)? {
            (BrokerKind::Kafka, topic, partition) => Some(format!("{topic}[{partition}]@{offset}")),
            (_, queue, _) => Some(queue.clone()),
        });
        let error = errors.remove(&(seq, at.replay));
        let ended = ended_at
            .map(|at| event(at, if error.is_some() { "not sent" } else { "replayed" }, error.or(landed)));
        let outcome = outcome.map(|(outcome, at)| match outcome {
            Outcome::Quiet => event(at, "no bounce", Some("no group's offsets could be read".into())),
            Outcome::Reset => {
                event(at, "offset reset", Some("the group's offsets moved while it had no member".into()))
            }
            Outcome::Confirmed => event(at, "recovered", Some("confirmed by the consumer's receipt".into())),
            Outcome::Skipped => {
                event(at, "skipped", Some("the consumer's receipt says that it skipped the record".into()))
            }
            Outcome::Unconfirmed => event(
                at,
                "no receipt",
                Some("the group moved past the record, and did not confirm it".into()),
            ),
            Outcome::Recovered | Outcome::Bounced => event(at, outcome.into(), None),
        });
        events.entry(seq).or_default().extend([Some(claimed), ended, outcome].into_iter().flatten());
    }
    Ok(())
}
