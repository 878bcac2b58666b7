use std::collections::BTreeSet;

use restante_formats::mask::Masks;
use restante_sql::{Clock, Database, Location, Open, sql};

use crate::alerts::{Alerts, Deliveries, Readings};
use crate::{
    Arrivals, AuditTrail, Backup, Batches, BlockedRules, Causes, Collected, Counts, Deletions, Inspection,
    LargeValues, Leases, Letters, Lineage, Mirror, Originals, Purges, Receipts, Regroup, Replays, Reports,
    Result, Schemas, Sessions, Shared, Triage, migrations, random_id, upgrade,
};

/// How often a letter may come back before it is parked, unless the configuration says otherwise.
pub const REPLAY_LIMIT: u32 = 3;

/// An open ledger, which gives a small handle for each subject.
pub struct Ledger {
    id: String,
    shared: Shared,
}

impl Ledger {
    pub fn open(location: Location, open: Open) -> Result<Self> {
        let database =
            Database::connect(location, open)?.migrated(migrations::VERSIONS, open, &migrations::all())?;
        upgrade::run(&database)?;
        let find = sql!("SELECT id FROM ledger");
        let id = match database.read(|tx| tx.optional(&find))? {
            Some(id) => id,
            None => database.write(|tx| {
                let first = sql!(
                    "INSERT INTO ledger (id, rules_from, letters, version) SELECT ?, ?, 0, 0 WHERE NOT EXISTS (?)",
                    random_id(),
                    tx.now()?,
                    &find
                );
                tx.execute(&first)?;
                tx.one(&find)
            })?,
        };
        let (dictionaries, configured_labels, large_values, masks, masked_messages, settled_to) =
            Default::default();
        let shared = Shared {
            database,
            process: random_id(),
            dictionaries,
            configured_labels,
            replay_limit: REPLAY_LIMIT,
            large_values,
            masks,
            masked_messages,
            settled_to,
        };
        Ok(Self { id, shared })
    }

    /// Labels that rules name. Queries know them before any letter has one.
    #[must_use]
    pub fn with_labels(mut self, names: BTreeSet<String>) -> Self {
        self.shared.configured_labels = names;
        self
    }

    /// For causes' messages, stored alerts, and queries on the masked view. Letters are given as they are stored.
    #[must_use]
    pub fn with_masks(mut self, masks: Masks) -> Self {
        self.shared.masks = masks;
        self
    }

    /// A letter arrives parked once this many replays have led to it.
    #[must_use]
    pub fn with_replay_limit(mut self, limit: u32) -> Self {
        self.shared.replay_limit = limit;
        self
    }

    #[must_use]
    pub fn with_large_values(mut self, large_values: Option<LargeValues>) -> Self {
        self.shared.large_values = large_values;
        self
    }

    pub fn clock(&self) -> &Clock {
        &self.shared.database.clock
    }

    /// Random, and kept by a backup.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn location(&self) -> &Location {
        self.shared.database.location()
    }

    /// A mark for [`Query::unchanged_since`](crate::Query::unchanged_since).
    pub fn version(&self) -> Result<i64> {
        Ok(self.shared.database.read_settled(|tx| tx.one(&sql!("SELECT version FROM ledger")))?)
    }

    /// Fails unless the database answers.
    pub fn ping(&self) -> Result<()> {
        Ok(self.shared.database.read(|tx| tx.one::<i64>(&sql!("SELECT version FROM ledger")).map(drop))?)
    }

    /// Fails if the database cannot hold every letter.
    pub fn check_encoding(&self) -> Result<()> {
        Ok(self.shared.database.check_encoding()?)
    }

    pub fn alerts(&self) -> Alerts<'_> {
        Alerts(&self.shared)
    }

    pub fn arrivals(&self) -> Arrivals<'_> {
        Arrivals(&self.shared)
    }

    pub fn audit(&self) -> AuditTrail<'_> {
        AuditTrail(&self.shared)
    }

    pub fn backup(&self) -> Backup<'_> {
        Backup(&self.shared)
    }

    pub fn batches(&self) -> Batches<'_> {
        Batches(&self.shared)
    }

    pub fn blocked_rules(&self) -> BlockedRules<'_> {
        BlockedRules(&self.shared)
    }

    pub fn causes(&self) -> Causes<'_> {
        Causes(&self.shared)
    }

    pub fn collected(&self) -> Collected<'_> {
        Collected(&self.shared)
    }

    pub fn counts(&self) -> Counts<'_> {
        Counts(&self.shared)
    }

    pub fn deletions(&self) -> Deletions<'_> {
        Deletions(&self.shared)
    }

    pub fn deliveries(&self) -> Deliveries<'_> {
        Deliveries(&self.shared)
    }

    pub fn leases(&self) -> Leases<'_> {
        Leases(&self.shared)
    }

    pub fn letters(&self) -> Letters<'_> {
        Letters(&self.shared)
    }

    pub fn lineage(&self) -> Lineage<'_> {
        Lineage(&self.shared)
    }

    pub fn mirror(&self) -> Mirror<'_> {
        Mirror(&self.shared)
    }

    pub fn originals(&self) -> Originals<'_> {
        Originals(&self.shared)
    }

    pub fn inspection(&self) -> Inspection<'_> {
        Inspection(&self.shared)
    }

    pub fn regroup(&self) -> Regroup<'_> {
        Regroup(&self.shared)
    }

    pub fn purges(&self) -> Purges<'_> {
        Purges(&self.shared)
    }

    pub fn readings(&self) -> Readings<'_> {
        Readings(&self.shared)
    }

    pub fn receipts(&self) -> Receipts<'_> {
        Receipts(&self.shared)
    }

    pub fn replays(&self) -> Replays<'_> {
        Replays(&self.shared)
    }

    pub fn reports(&self) -> Reports<'_> {
        Reports(&self.shared)
    }

    pub fn schemas(&self) -> Schemas<'_> {
        Schemas(&self.shared)
    }

    pub fn sessions(&self) -> Sessions<'_> {
        Sessions(&self.shared)
    }

    pub fn submissions(&self) -> crate::Submissions<'_> {
        crate::Submissions(&self.shared)
    }

    pub fn triage(&self) -> Triage<'_> {
        Triage(&self.shared)
    }
}
