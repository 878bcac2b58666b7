//! An HTTP sink that has taken nothing and refuses every record is misconfigured, and its records are not to blame.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use restante_adapters::{Fault, Statuses};
use restante_core::Kind;
use tokio::sync::SetOnce;
use url::Url;

use crate::{Settings, Sink};

/// So many become letters, since the first records may just be bad.
const MOST: usize = 10;
/// These tell of the URL or of the kind of request, and not of a record.
const OF_THE_REQUEST: [u16; 4] = [404, 405, 410, 415];

pub(crate) struct FirstRefusals {
    /// Without its password and its query.
    url: String,
    statuses: Statuses,
    /// A service waits, as in an outage, and so only for a status that no flood of bad records gives.
    is_lasting: bool,
    has_taken: AtomicBool,
    refused: AtomicUsize,
    reason: SetOnce<String>,
}

impl FirstRefusals {
    pub(crate) fn new(settings: &Settings, is_lasting: bool) -> Option<Self> {
        let (Sink::Http(url) | Sink::Bulk(url)) = &settings.to else { return None };
        let url = Url::parse(url).ok().map(|url| url.origin().ascii_serialization() + url.path())?;
        let (has_taken, refused, reason) = Default::default();
        Some(Self { url, statuses: settings.status.clone(), is_lasting, has_taken, refused, reason })
    }

    pub(crate) fn note_taken(&self) {
        self.has_taken.store(true, Ordering::Relaxed);
    }

    /// Turns the refusal of one record into an outage, once there have been too many.
    pub(crate) fn judge(&self, fault: Fault) -> Fault {
        let status = fault.failure.r#type.as_ref().and_then(|name| name.strip_prefix("Http")?.parse().ok());
        let status = status.filter(|status| {
            self.statuses.get(*status).is_none() && (!self.is_lasting || OF_THE_REQUEST.contains(status))
        });
        let Some(status) =
            status.filter(|_| fault.kind == Kind::Permanent && !self.has_taken.load(Ordering::Relaxed))
        else {
            return fault;
        };
        if self.refused.fetch_add(1, Ordering::Relaxed) < MOST {
            return fault;
        }
        let reason = format!(
            "{} has taken no record, and answers {status} to each; check the URL, or give --status {status}=permanent if the records are to blame",
            self.url
        );
        if !self.is_lasting {
            self.reason.set(reason.clone()).ok();
        }
        Fault::new(Kind::Unavailable, format!("Http{status}"), reason)
    }

    /// Completes when the run should end, with the reason.
    pub(crate) async fn too_many(&self) -> &str {
        self.reason.wait().await
    }

    /// Why it was ended.
    pub(crate) fn reason(&self) -> Option<&String> {
        self.reason.get()
    }
}
