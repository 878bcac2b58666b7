//! What ties a confirmation to its preview, so that it never does more than that showed.

use jiff::Timestamp;
use restante_engine::{Error, Result};
use restante_ledger::Query;

use super::Api;

#[derive(Clone, Copy)]
pub(super) struct Selection {
    /// Of the ledger. Letters that arrive or change later are left out.
    pub(super) version: i64,
    /// What relative times, such as `since:1h`, count from.
    pub(super) time: Timestamp,
    /// How many letters the preview showed, once there has been one.
    previewed: Option<u64>,
}

impl Selection {
    /// That of the preview that gave `token`, or else of now.
    pub(super) fn of(api: &Api<'_>, token: Option<&str>) -> Result<Self> {
        match token.map(Self::parse) {
            Some(given) => given.ok_or_else(|| Error::Usage("selection is not that of a preview".into())),
            None => {
                Ok(Self { version: api.engine.ledger.version()?, time: Timestamp::now(), previewed: None })
            }
        }
    }

    fn parse(token: &str) -> Option<Self> {
        let [version, time, letters] = Vec::from_iter(token.split('.'))[..] else { return None };
        Some(Self {
            version: version.parse().ok().filter(|version| *version < i64::MAX)?,
            time: Timestamp::from_millisecond(time.parse().ok()?).ok()?,
            previewed: Some(letters.parse().ok()?),
        })
    }

    /// For a preview that shows this many letters.
    pub(super) fn token(self, letters: u64) -> String {
        format!("{}.{}.{letters}", self.version, self.time.as_millisecond())
    }

    /// A query can also come to match letters that have not changed, such as by a cause's status.
    pub(super) fn refuse_more(self, count: impl FnOnce() -> Result<u64>) -> Result<()> {
        self.previewed
            .map_or(Ok(()), |previewed| Ok(restante_ledger::Error::refuse_more(count()?, previewed)?))
    }
}

/// The caller's letters that match, as they are now or as they were for the preview that gave `token`.
pub(super) fn select(api: &Api<'_>, text: &str, token: Option<&str>) -> Result<(Query, Selection)> {
    let selection = Selection::of(api, token)?;
    Ok((api.select_at(text, selection.time)?.unchanged_since(selection.version), selection))
}
