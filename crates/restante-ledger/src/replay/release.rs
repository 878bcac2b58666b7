//! Giving back the letters that a job will not send.

use std::collections::BTreeMap;

use restante_core::State;
use restante_sql::{Sql, Tx, sql};

use crate::columns::step;
use crate::sends::{self, PAGE, Send, Status};
use crate::states::transition_each;
use crate::{Result, Shared};

/// Puts letters back in the state that they had before the claim. With `forgets`, their sends are gone.
pub(super) fn give_back(tx: &mut Tx, sends: &[Send], forgets: bool) -> Result<()> {
    for (was_parked, was) in [(false, State::Open), (true, State::Parked)] {
        let mut by_earlier = BTreeMap::<_, Vec<_>>::new();
        for send in sends.iter().filter(|send| send.was_parked == was_parked) {
            by_earlier.entry(forgets.then_some(send.earlier)).or_default().push(send.seq);
        }
        let part = |(earlier, mut seqs): (Option<Option<i64>>, Vec<i64>)| {
            seqs.sort_unstable();
            (
                sql!("? AND state = 'replaying'", Sql::among("seq", &seqs)),
                earlier.map(|page| sql!("send_page = ?", page)),
            )
        };
        transition_each(tx, &Vec::from_iter(by_earlier.into_iter().map(part)), was)?;
    }
    Ok(())
}

/// For sends that have been taken out of their pages.
pub(super) fn release(tx: &mut Tx, job: i64, sends: &[Send]) -> Result<()> {
    if !sends.is_empty() {
        give_back(tx, sends, true)?;
        tx.execute(&sql!("UPDATE replays SET released = released + ? WHERE seq = ?", sends.len(), job))?;
    }
    Ok(())
}

/// If the job has ended, lets go of some letters that are certainly unsent. Those under way stay claimed until that is
/// settled. Returns whether there may be more.
pub(super) fn release_some(tx: &mut Tx, job: i64) -> Result<bool> {
    let most = (step(tx.engine()) / PAGE).max(1);
    let mut pages: Vec<i64> = tx.all(&sql!(
        "SELECT id FROM send_pages WHERE replay = ? AND held > 0 AND held > sending
         AND (SELECT ended_at FROM replays WHERE seq = ?) IS NOT NULL ORDER BY id LIMIT ?",
        job,
        job,
        most + 1
    ))?;
    let (has_more, mut unsent) = (pages.len() > most, Vec::new());
    pages.truncate(most);
    if !pages.is_empty() {
        sends::change(tx, &Sql::among("id", &pages), &mut |page| {
            unsent.extend(page.sends.extract_if(.., |send| send.status == Status::Pending))
        })?;
    }
    release(tx, job, &unsent).map(|()| has_more)
}

/// The rest, a step at a time. After a crash, whoever takes the job's lease goes on with it.
pub(super) fn release_all(shared: &Shared, job: i64) -> Result<()> {
    while shared.database.write(|tx| release_some(tx, job))? {
        restante_core::fail_point::fail_point("replay.released");
        shared.database.give_way();
    }
    Ok(())
}
