//! The ledger, as a pipeline's place for letters.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use restante_core::{Letter, LetterSink, Refusal};
use restante_engine::{Brokers, Engine};
use restante_ledger::{Ledger, Location, Open};
use restante_pipeline::Home;

use crate::config::Config;

/// It is opened when it is first needed, so that a pipeline can run while it is down.
#[derive(Clone)]
pub(crate) struct LedgerPlace(Arc<Shared>);

struct Shared {
    location: Location,
    settings: restante_engine::Settings,
    engine: OnceLock<Engine>,
}

pub(super) fn home(config: &Config) -> Home<LedgerPlace> {
    let (checkpoints, ledger_files) = match &config.ledger {
        Location::Sqlite(path) => {
            let beside = |ending| PathBuf::from(format!("{}{ending}", path.display()));
            (path.with_extension("checkpoints"), ["", "-wal", "-shm"].map(beside).into())
        }
        Location::Postgres(_) => ("restante.checkpoints".into(), Vec::new()),
    };
    let shared = Shared {
        location: config.ledger.clone(),
        settings: config.settings.clone(),
        engine: OnceLock::new(),
    };
    Home {
        ledger: LedgerPlace(Arc::new(shared)),
        ledger_files,
        checkpoints,
        buckets: config.buckets.clone(),
        receipts: config.settings.collect.receipts.clone(),
    }
}

impl LedgerPlace {
    pub(super) fn engine(&self) -> restante_ledger::Result<&Engine> {
        let Shared { location, settings, engine } = &*self.0;
        if let Some(engine) = engine.get() {
            return Ok(engine);
        }
        let ledger = Ledger::open(location.clone(), Open::Create)?;
        let opened = Engine::new(ledger, settings.clone(), Brokers::default());
        opened.intake().upgrade()?;
        Ok(engine.get_or_init(|| opened))
    }

    /// Fails now if it will never open. A database that is down may come back.
    pub(super) fn probe(&self) -> Result<()> {
        match (self.engine(), &self.0.location) {
            (Err(error), Location::Postgres(_)) if error.is_unavailable() => tracing::warn!("{error}"),
            (Err(error), _) => return Err(error.into()),
            (Ok(_), _) => {}
        }
        Ok(())
    }
}

impl LetterSink for LedgerPlace {
    fn name(&self) -> &str {
        "ledger"
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let (place, letters) = (self.clone(), letters.to_vec());
        tokio::task::spawn_blocking(move || place.engine()?.intake().take_in(letters)).await??;
        Ok(())
    }
}
