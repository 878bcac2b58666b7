//! How well causes match the faults that were planted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Desk, ROOT};

/// Letters whose `labels.fault` names their fault.
pub(crate) fn fixture() -> Vec<Value> {
    let file = std::fs::File::open(format!("{ROOT}/tests/fixtures/faults.jsonl.gz")).unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Imports them without their labels, in so many parts. Returns the share of letters whose cause has all letters of their
/// fault and no others.
pub(crate) fn score(desk: &Desk, mut letters: Vec<Value>, parts: usize, with_traces: bool) -> f64 {
    let mut faults = Vec::new();
    for (offset, letter) in letters.iter_mut().enumerate() {
        faults.push(letter.as_object_mut().unwrap().remove("labels").unwrap().to_string());
        letter["origin"]["offset"] = offset.into();
        letter["failure"].as_object_mut().unwrap().retain(|name, _| with_traces || name != "trace");
    }
    letters.chunks(letters.len().div_ceil(parts)).for_each(|part| _ = desk.import(part.to_vec()));
    let [mut by_fault, mut by_cause] = [(); 2].map(|()| BTreeMap::<String, BTreeSet<u64>>::new());
    for letter in desk.json("export") {
        let offset = letter["origin"]["offset"].as_u64().unwrap();
        by_fault.entry(faults[offset as usize].clone()).or_default().insert(offset);
        by_cause.entry(letter["cause"].to_string()).or_default().insert(offset);
    }
    let right = by_fault.values().filter(|fault| by_cause.values().any(|cause| cause == *fault));
    right.map(BTreeSet::len).sum::<usize>() as f64 / letters.len() as f64
}
