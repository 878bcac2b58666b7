//! What automatic rules leave open for a risk, for whichever instance checks the alerts.

use std::time::Duration;

use jiff::Timestamp;
use restante_core::LetterId;
use restante_sql::sql;

use crate::columns::Id;
use crate::{Result, Shared};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// Its query.
    pub rule: String,
    pub risk: String,
    pub letters: u64,
    pub example: LetterId,
}

#[derive(Clone, Copy)]
pub struct BlockedRules<'a>(pub(crate) &'a Shared);

impl BlockedRules<'_> {
    /// What is not said again within this time is over: the rule may have left the configuration.
    pub const LASTS: Duration = Duration::from_mins(15);

    pub fn replace(&self, all: &[Blocked]) -> Result<()> {
        self.0.database.write(|tx| {
            let now = tx.now()?;
            tx.execute(&sql!("DELETE FROM blocked_rules"))?;
            for Blocked { rule, risk, letters, example } in all {
                tx.execute(&sql!(
                    "INSERT INTO blocked_rules VALUES (?, ?, ?, ?, ?)",
                    rule,
                    risk,
                    *letters,
                    Id(*example),
                    now
                ))?;
            }
            Ok(())
        })
    }

    pub fn list(&self, now: Timestamp) -> Result<Vec<Blocked>> {
        let since = (now - Self::LASTS).as_millisecond();
        let current = sql!(
            "SELECT rule, risk, letters, example FROM blocked_rules WHERE seen_at > ? ORDER BY 1, 2",
            since
        );
        let rows = self.0.database.read(|tx| tx.all(&current))?.into_iter();
        Ok(rows.map(|(rule, risk, letters, Id(example))| Blocked { rule, risk, letters, example }).collect())
    }
}
