use restante_sql::{Tx, sql};

use crate::Result;
use crate::columns::{hash, number};

/// All of a fingerprint but its pattern.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Family<'a> {
    pub(crate) consumer: &'a str,
    pub(crate) topic: Option<&'a str>,
    pub(crate) stage: Option<&'a str>,
    pub(crate) r#type: Option<&'a str>,
    pub(crate) frame: Option<&'a str>,
}

/// Some letters of one fingerprint.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) family: Family<'a>,
    pub(crate) pattern: &'a str,
    pub(crate) title: &'a str,
    /// By a rule, so that the learner has no say.
    pub(crate) is_named: bool,
    pub(crate) letters: u64,
    pub(crate) first: i64,
    pub(crate) last: i64,
}

/// What the parts of a cause that is split take over.
pub(crate) struct Heir {
    pub(crate) muted_until: Option<i64>,
    pub(crate) resolved_at: Option<i64>,
}

impl Sighting<'_> {
    pub(crate) fn id(&self) -> i64 {
        self.family.fingerprint(Some(self.pattern))
    }

    pub(crate) fn add(&mut self, letters: u64, first: i64, last: i64) {
        (self.letters, self.first, self.last) =
            (self.letters + letters, self.first.min(first), self.last.max(last));
    }
}

impl Family<'_> {
    fn hash(&self, pattern: Option<&str>) -> blake3::Hash {
        hash([Some("cause 1"), Some(self.consumer), self.topic, self.stage, self.r#type, pattern, self.frame])
    }

    /// With no pattern, the family's own id, which is also that of the letters past its limits.
    pub(crate) fn fingerprint(&self, pattern: Option<&str>) -> i64 {
        number(self.hash(pattern))
    }

    /// Makes a cause, and returns its id. One of that id with no fingerprint, as is kept for a mute, is taken over.
    pub(crate) fn new_cause(
        &self,
        tx: &mut Tx,
        (pattern, title): (Option<&str>, Option<&str>),
        times: (i64, i64),
        heir: Option<&Heir>,
    ) -> Result<String> {
        let mut digest = self.hash(pattern);
        let id = loop {
            let id = digest.to_hex()[..12].to_owned();
            let taken = sql!(
                "SELECT 1 FROM fingerprints WHERE cause = ? UNION ALL SELECT 1 FROM merged_causes WHERE id = ? LIMIT 1",
                &id,
                &id
            );
            match tx.optional::<i64>(&taken)? {
                Some(_) => digest = blake3::hash(digest.as_bytes()),
                None => break id,
            }
        };
        self.store_cause(tx, &id, title, times, heir).map(|()| id)
    }

    pub(crate) fn store_cause(
        &self,
        tx: &mut Tx,
        id: &str,
        title: Option<&str>,
        (first, last): (i64, i64),
        heir: Option<&Heir>,
    ) -> Result<()> {
        let (muted_until, resolved_at) =
            heir.map_or((None, None), |heir| (heir.muted_until, heir.resolved_at));
        tx.execute(&sql!(
            "INSERT INTO causes (id, consumer, topic, stage, type, message, frame, first_seen, last_seen, muted_until, resolved_at, is_part)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET message = COALESCE(causes.message, excluded.message)",
            id, self.consumer, self.topic, self.stage, self.r#type, title, self.frame, first, last, muted_until, resolved_at, heir.is_some()
        ))?;
        Ok(())
    }
}
