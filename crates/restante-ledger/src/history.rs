//! A letter's history: the audit entries that changed it, and its sends.

use std::collections::HashMap;

use restante_core::{Event, State};
use restante_sql::{FromRow, Row, Sql, Tx, sql};

use crate::Result;
use crate::columns::{InState, Time};

/// The events of one send.
struct Send(i64, Vec<Event>);

impl FromRow for Send {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (seq, replay, actor): (i64, String, String) = FromRow::from_row(row)?;
        let event = |at: Time, action: &str, detail: Option<String>| {
            let mut event = Event::new(at.0, action);
            (event.replay, event.detail) = (Some(replay.clone()), detail);
            event
        };
        let mut claimed = event(row.take()?, "claimed", row.take()?);
        claimed.actor = Some(actor);
        let (ended_at, error): (Option<Time>, Option<String>) = FromRow::from_row(row)?;
        let (topic, partition, offset): (Option<String>, Option<i64>, Option<i64>) = FromRow::from_row(row)?;
        let landed = topic
            .zip(partition)
            .zip(offset)
            .map(|((topic, partition), offset)| format!("{topic}[{partition}]@{offset}"));
        let ended = ended_at
            .map(|at| event(at, if error.is_some() { "not sent" } else { "replayed" }, error.or(landed)));
        let (outcome_at, outcome): (Option<Time>, Option<String>) = FromRow::from_row(row)?;
        let outcome = outcome_at.zip(outcome).map(|(at, outcome)| match outcome.as_str() {
            "quiet" => event(at, "no bounce", Some("no group's offsets could be read".into())),
            "reset" => {
                event(at, "passed over", Some("the group's offsets moved while it had no member".into()))
            }
            _ => event(at, &outcome, None),
        });
        Ok(Self(seq, [Some(claimed), ended, outcome].into_iter().flatten().collect()))
    }
}

pub(crate) fn of(tx: &mut Tx, seqs: &[i64]) -> Result<HashMap<i64, Vec<Event>>> {
    let seqs = Sql::list(seqs.iter().copied());
    let mut events: HashMap<i64, Vec<Event>> = HashMap::new();
    let changes: Vec<(i64, InState, Time, String, Option<String>)> = tx.all(&sql!(
        "SELECT h.seq, h.state, a.at, a.actor, a.detail FROM history h JOIN audit a ON a.seq = h.audit
         WHERE h.seq IN ? ORDER BY h.audit",
        &seqs
    ))?;
    for (seq, InState(state), Time(at), actor, detail) in changes {
        let mut event = Event::new(at, if state == State::Open { "restored" } else { state.as_str() });
        (event.actor, event.detail) = (Some(actor), detail);
        events.entry(seq).or_default().push(event);
    }
    let sends: Vec<Send> = tx.all(&sql!(
        "SELECT s.seq, r.id, r.actor, r.created_at, r.summary, s.ended_at, s.error, g.topic, g.partition, s.position,
                s.outcome_at, s.outcome
         FROM sends s JOIN replays r ON r.seq = s.replay LEFT JOIN sent_positions g ON g.id = s.sent_position WHERE s.seq IN ?",
        seqs
    ))?;
    for Send(seq, of_send) in sends {
        events.entry(seq).or_default().extend(of_send);
    }
    events.values_mut().for_each(|events| events.sort_by_key(|event| event.at));
    Ok(events)
}
