//! What many letters repeat, stored once: the frames of a trace, and the names of fields, headers and topics.
//! A dictionary outlives its letters, so it holds nothing of a record.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use restante_core::{Bytes, Failure, FoundAt, Header, KafkaOrigin, Letter, Link, Origin, Record};
use restante_sql::Column::Bytes as Blob;
use restante_sql::{Sql, Tx, sql};

use crate::columns::short;
use crate::detail::{Detail, Diagnostics};
use crate::encoding::Encoder;
use crate::{Error, Result};

/// Bounds the caches when every trace is different.
pub(crate) const MAX_CACHED: usize = 256;

pub(crate) type DictionaryId = [u8; 12];

pub(crate) struct Dictionary {
    pub(crate) id: DictionaryId,
    /// A detail like those of its letters, with their data left out.
    pub(crate) skeleton: Vec<u8>,
    /// The lines of the trace that describe code.
    pub(crate) shared: String,
}

impl Dictionary {
    pub(crate) fn new(like: &Detail, shared: &str) -> Self {
        let mut skeleton = Vec::new();
        // Any bytes serve, only less well.
        for encoded in Encoder::default().encode(without_data(like, shared)).iter() {
            skeleton.extend(encoded.parts().into_iter().flat_map(|(_, bytes)| bytes.unwrap_or_default()));
        }
        let hash = blake3::Hasher::new().update(&skeleton).update(shared.as_bytes()).finalize();
        Self { id: std::array::from_fn(|index| hash.as_bytes()[index]), skeleton, shared: shared.into() }
    }
}

/// The more it is like the letter, field by field, the longer are the matches that the compressor finds.
fn without_data(Detail(letter, diagnostics): &Detail, shared: &str) -> Detail {
    let name = |text: &Option<String>| text.as_deref().map(|text| short(text).to_owned());
    let time = |time: Option<Timestamp>| time.map(|_| Timestamp::UNIX_EPOCH);
    let (failure, origin) = (&letter.failure, letter.kafka_origin());
    let chain = || diagnostics.chain.iter().take(32);
    let names =
        chain().map(|link| &link.r#type).chain(origin.into_iter().flat_map(|at| [&at.topic, &at.group]));
    let names: Vec<_> = names.flatten().map(|name| short(name)).chain(["CreateTime"]).collect();
    let headers = |headers: &[Header]| {
        let headers = headers.iter().take(32).filter(|header| header.name.len() < 64).map(|header| {
            let known = |value: &Bytes| names.iter().any(|name| value == name).then(|| value.clone());
            Header::nullable(
                header.name.clone(),
                header.value.as_ref().map(|value| known(value).unwrap_or_default()),
            )
        });
        headers.collect()
    };

    let mut bare = Letter::new(short(&letter.consumer), Record::default(), Failure::default());
    (bare.record.timestamp, bare.record.headers) =
        (time(letter.record.timestamp), headers(&letter.record.headers));
    let link = |link: &Link| {
        let is_fixed = link.message.len() < 256 && shared.contains(&format!(": {}\n", link.message));
        Link::new(name(&link.r#type), if is_fixed { &link.message } else { "" })
    };
    bare.failure.set_chain(chain().map(link).collect());
    (bare.failure.stage, bare.failure.failed_at) = (name(&failure.stage), time(failure.failed_at));
    let processor = &letter.processor;
    (bare.processor.name, bare.processor.version) = (name(&processor.name), name(&processor.version));
    bare.origin = origin.map(|origin| {
        let mut bare = KafkaOrigin::default();
        (bare.cluster, bare.topic, bare.group) =
            (name(&origin.cluster), name(&origin.topic), name(&origin.group));
        bare.topic_id = name(&origin.topic_id);
        Origin::Kafka(bare)
    });
    bare.found_at = letter.found_at.as_ref().map(|found| {
        let mut bare = FoundAt::new(short(&found.topic), 0, 0);
        (bare.cluster, bare.dialect) = (name(&found.cluster), name(&found.dialect));
        bare.timestamp = time(found.timestamp);
        bare
    });
    let diagnostics = Diagnostics {
        chain: std::mem::take(&mut bare.failure.chain),
        trace: diagnostics.trace.as_ref().map(|_| "Caused by: ".into()),
        cuts: diagnostics.cuts.iter().take(32).copied().collect(),
        headers: headers(&diagnostics.headers),
        trace_header: diagnostics.trace_header,
    };
    Detail(bare, diagnostics)
}

/// Stores those that the ledger lacks.
pub(crate) fn store<'a>(tx: &mut Tx, dictionaries: impl Iterator<Item = &'a Dictionary>) -> Result<()> {
    let mut missing: HashMap<_, _> =
        dictionaries.map(|dictionary| (&dictionary.id[..], dictionary)).collect();
    let stored = sql!("SELECT id FROM dictionaries WHERE id IN ?", Sql::list(missing.keys().copied()));
    let stored: HashSet<Vec<u8>> = tx.all(&stored)?.into_iter().collect();
    missing.retain(|id, _| !stored.contains(*id));
    let rows = missing
        .into_values()
        .map(|new| [new.id[..].into(), new.skeleton[..].into(), new.shared.as_bytes().into()]);
    Ok(tx.insert("dictionaries", [Blob("id"), Blob("skeleton"), Blob("shared")], "", rows)?)
}

/// The stored dictionaries that have been read.
#[derive(Default)]
pub(crate) struct Dictionaries(Mutex<HashMap<Vec<u8>, Arc<Dictionary>>>);

impl Dictionaries {
    pub(crate) fn get(&self, tx: &mut Tx, id: &[u8]) -> Result<Arc<Dictionary>> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(dictionary) = cache().get(id) {
            return Ok(Arc::clone(dictionary));
        }
        let (skeleton, shared) =
            tx.one(&sql!("SELECT skeleton, shared FROM dictionaries WHERE id = ?", id))?;
        let shared = String::from_utf8(shared).map_err(Error::packing)?;
        let dictionary =
            Arc::new(Dictionary { id: id.try_into().map_err(Error::packing)?, skeleton, shared });
        let mut cache = cache();
        if cache.len() > MAX_CACHED {
            cache.clear();
        }
        cache.insert(id.into(), Arc::clone(&dictionary));
        Ok(dictionary)
    }
}

/// Those whose frames hold the text, in either case of its ASCII letters. Frames name code, which has neither escapes nor other scripts.
pub(crate) fn holding(tx: &mut Tx, text: &str) -> Result<HashSet<Vec<u8>>> {
    let (text, mut ids) = (text.to_ascii_lowercase(), HashSet::new());
    tx.each(
        &sql!("SELECT id, shared FROM dictionaries"),
        |(id, mut shared): (Vec<u8>, Vec<u8>)| -> Result<()> {
            shared.make_ascii_lowercase();
            ids.extend(String::from_utf8_lossy(&shared).contains(&text).then_some(id));
            Ok(())
        },
    )?;
    Ok(ids)
}
