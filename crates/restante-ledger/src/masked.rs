//! Masks on what was stored before they were configured.

use std::collections::HashMap;

use restante_core::lock;
use restante_formats::mask::MASKED;
use restante_sql::{Sql, Tx, sql};

use crate::columns::{hash, number};
use crate::detail::Extent;
use crate::{Error, Result, Shared};

impl Shared {
    pub(crate) fn masks_digest(&self) -> Option<i64> {
        self.masks.description().map(|description| number(hash([Some(description.as_str())])))
    }

    /// Hides in each cause's message what the masks hide in one of its letters, which all have those words.
    pub(crate) fn mask_messages<'c>(
        &self,
        tx: &mut Tx,
        causes: impl Iterator<Item = (&'c str, &'c mut Option<String>)>,
    ) -> Result<()> {
        let mut causes = Vec::from_iter(
            causes
                .filter(|_| !self.masks.is_empty())
                .filter_map(|(id, message)| Some((id, message.as_mut()?))),
        );
        causes.retain_mut(|(id, message)| {
            lock(&self.masked_messages)
                .get(&format!("{id} {message}"))
                .map(|masked| message.clone_from(masked))
                .is_none()
        });
        for causes in causes.chunks_mut(200) {
            let examples: Vec<(String, Option<i64>)> = tx.all(&sql!(
                "SELECT p.cause, MAX((SELECT l.seq FROM letters l WHERE l.dimensions = p.id LIMIT 1)) FROM dimension_sets p
                 WHERE p.cause IN ? GROUP BY p.cause",
                Sql::list(causes.iter().map(|(id, _)| *id))
            ))?;
            let examples = HashMap::<_, _>::from_iter(examples);
            for (id, message) in causes {
                let example = Vec::from_iter(examples.get(*id).copied().flatten());
                let letter = match self.rows(tx, &example, Extent::ToSend) {
                    // Its large value is not to be had, and nothing else tells what to hide.
                    Err(Error::Store(_) | Error::Refused(_)) => None,
                    rows => rows?.pop().map(|row| row.labelled()),
                };
                let key = format!("{id} {message}");
                **message = letter.as_ref().map_or(MASKED.into(), |letter| {
                    self.masks.text(&self.masks.made_of(letter, message)).into()
                });
                lock(&self.masked_messages).extend(letter.map(|_| (key, message.clone())));
            }
        }
        Ok(())
    }
}
