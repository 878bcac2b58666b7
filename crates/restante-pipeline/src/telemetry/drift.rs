//! The fields that reports carry and their models do not read.

use std::cell::RefCell;
use std::collections::BTreeMap;

use restante_core::Letter;
use restante_formats::mqtt;
use serde::Serialize;

use crate::telemetry::Settings;
use crate::telemetry::models::Models;
use crate::telemetry::store::Store;

const MOST_EVENTS: u32 = 100_000;
/// A device may use ids as keys.
const MOST_FIELDS: usize = 1000;

pub struct Drift {
    models: Models,
    device_id: Option<String>,
    /// By model, firmware and path: how many events and letters have it.
    fields: BTreeMap<(String, Option<String>, String), [u64; 2]>,
    /// Whether there are more fields than are listed.
    pub is_cut: bool,
}

#[derive(Debug, Serialize)]
pub struct UnreadField {
    pub model: String,
    pub firmware: Option<String>,
    pub field: String,
    pub events: u64,
    pub letters: u64,
}

impl Drift {
    /// Of the newest stored events, of one device or of all.
    pub fn of_store(settings: &Settings, device_id: Option<&str>) -> Result<Self, String> {
        let (models, fields) = (Models::load(&settings.models)?, BTreeMap::new());
        let drift =
            RefCell::new(Self { models, device_id: device_id.map(String::from), fields, is_cut: false });
        let add = |model: &str, firmware: Option<&str>, raw: &str| {
            drift.borrow_mut().add(model, firmware, raw.as_bytes(), [1, 0])
        };
        Store::existing(settings.store.clone())
            .each_report(device_id, MOST_EVENTS, add)
            .map_err(|fault| fault.to_string())?;
        Ok(drift.into_inner())
    }

    /// A field that was renamed is only in rejected reports.
    pub fn add_letter(&mut self, letter: &Letter) {
        let label = |name: &str| letter.labels.get(name).map(String::as_str);
        if let Some((model, (_, payload))) = label("model").zip(mqtt::open(&letter.record).ok())
            && self.device_id.as_deref().is_none_or(|id| label("device_id") == Some(id))
        {
            self.add(model, label("firmware"), &payload, [0, 1]);
        }
    }

    fn add(&mut self, model: &str, firmware: Option<&str>, report: &[u8], [events, letters]: [u64; 2]) {
        let Some((known, json)) = self.models.models.get(model).zip(serde_json::from_slice(report).ok())
        else {
            return;
        };
        for field in known.unread(&json) {
            let key =
                (model.into(), firmware.map(String::from), field[..field.floor_char_boundary(256)].into());
            if self.fields.len() >= MOST_FIELDS && !self.fields.contains_key(&key) {
                self.is_cut = true;
                continue;
            }
            let counts = self.fields.entry(key).or_default();
            *counts = [counts[0] + events, counts[1] + letters];
        }
    }

    pub fn fields(self) -> Vec<UnreadField> {
        let fields = self.fields.into_iter();
        fields
            .map(|((model, firmware, field), [events, letters])| UnreadField {
                model,
                firmware,
                field,
                events,
                letters,
            })
            .collect()
    }
}
