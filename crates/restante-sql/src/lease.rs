//! The right of one holder to a row, for a term, by the database's clock.

use std::time::Duration;

use crate::{Engine, Result, Sql, Tx, Value, sql};

/// Where a table keeps its rows' leases.
pub struct LeaseColumns {
    pub table: &'static str,
    pub holder: &'static str,
    pub until: &'static str,
    pub term: Duration,
}

impl LeaseColumns {
    /// Takes or renews the lease on `row`, which is a condition. Returns false if another holds it.
    pub fn take<'a>(&self, tx: &mut Tx, row: &Sql, holder: impl Into<Value<'a>>) -> Result<bool> {
        let (now, holder) = (self.lock(tx, row)?, holder.into());
        // A lease that ends later than a new one would was taken before the clock was set back.
        let has_lapsed = sql!("? NOT BETWEEN ? AND ?", sql!(self.until), now + 1, now + self.millis());
        let may_take = sql!("? AND (? = ? OR ?)", row, sql!(self.holder), holder.clone(), has_lapsed);
        self.set(tx, &may_take, holder, now + self.millis())
    }

    /// Returns the time, unless another has taken the lease since.
    pub fn renew<'a>(&self, tx: &mut Tx, row: &Sql, holder: impl Into<Value<'a>>) -> Result<Option<i64>> {
        let (now, holder) = (self.lock(tx, row)?, holder.into());
        let held = sql!("? AND ? = ?", row, sql!(self.holder), holder.clone());
        Ok(self.set(tx, &held, holder, now + self.millis())?.then_some(now))
    }

    /// Lets another take it at once.
    pub fn release<'a>(&self, tx: &mut Tx, row: &Sql, holder: impl Into<Value<'a>>) -> Result<()> {
        let holder = holder.into();
        self.set(tx, &sql!("? AND ? = ?", row, sql!(self.holder), holder.clone()), holder, 0).map(drop)
    }

    /// Returns the time. Read any earlier, it could lie before another's renewal.
    fn lock(&self, tx: &mut Tx, row: &Sql) -> Result<i64> {
        if tx.engine() == Engine::Postgres {
            tx.all::<i64>(&sql!("SELECT 1 FROM ? WHERE ? FOR UPDATE", sql!(self.table), row))?;
        }
        tx.now()
    }

    fn set(&self, tx: &mut Tx, rows: &Sql, holder: Value<'_>, until: i64) -> Result<bool> {
        let change = sql!("? = ?, ? = ?", sql!(self.holder), holder, sql!(self.until), until);
        Ok(tx.execute(&sql!("UPDATE ? SET ? WHERE ?", sql!(self.table), change, rows))? > 0)
    }

    fn millis(&self) -> i64 {
        self.term.as_millis() as i64
    }
}
