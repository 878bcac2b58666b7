//! Taking out of stored alerts and notifications what they repeat of letters, after a purge or a change of the masks.

use std::collections::HashMap;

use restante_sql::{Tx, sql};
use serde_json::{Value, json};

use super::Alerts;
use crate::{Result, Shared};

impl Alerts<'_> {
    /// Does that if the masks are not those under which they were made.
    pub fn apply_masks(&self) -> Result<()> {
        let Some(digest) = self.0.masks_digest() else { return Ok(()) };
        if self.0.database.read(|tx| tx.one::<Option<i64>>(&sql!("SELECT masks FROM alert_checks")))?
            == Some(digest)
        {
            return Ok(());
        }
        self.0.database.write(|tx| {
            tx.execute(&sql!("UPDATE alert_checks SET masks = ?", digest))?;
            scrub(self.0, tx, &|text| self.0.masks.text(text).into())
        })
    }
}

/// Labels, findings and examples go, and an alert that still fires gets them anew. Causes' messages become what they are now.
pub(crate) fn scrub(shared: &Shared, tx: &mut Tx, clean: &dyn Fn(&str) -> String) -> Result<()> {
    let mut causes: Vec<(String, Option<String>)> = tx.all(&sql!("SELECT id, message FROM causes"))?;
    shared.mask_messages(tx, causes.iter_mut().map(|(id, message)| (id.as_str(), message)))?;
    let messages = HashMap::<_, _>::from_iter(causes);
    let clean_all = |object: &mut Value, names: &[&str]| {
        for name in names {
            if let Some(Value::String(text)) = object.get_mut(name) {
                *text = clean(text);
            }
        }
    };
    let of_alert = |alert: &mut Value| {
        clean_all(alert, &["rule", "subject", "summary", "ending", "url", "page"]);
        let gone = [("labels", json!([])), ("finding", Value::Null), ("example", Value::Null)];
        if let Some(alert) = alert.as_object_mut() {
            alert.extend(gone.map(|(name, value)| (name.into(), value)));
        }
        for cause in alert.get_mut("causes").and_then(Value::as_array_mut).into_iter().flatten() {
            let message = cause["id"].as_str().and_then(|id| messages.get(id)?.clone());
            cause.get_mut("message").into_iter().for_each(|old| *old = json!(message));
        }
    };
    let read = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    for (id, alert, telling) in
        tx.all::<(String, String, String)>(&sql!("SELECT id, alert, telling FROM alerts"))?
    {
        let (mut alert, mut telling) = (read(&alert), read(&telling));
        of_alert(&mut alert);
        telling.get_mut("sampled").map(Value::take);
        tx.execute(&sql!(
            "UPDATE alerts SET alert = ?, telling = ? WHERE id = ?",
            alert.to_string(),
            telling.to_string(),
            id
        ))?;
    }
    for id in tx.all::<String>(&sql!("SELECT id FROM deliveries"))? {
        let (title, json): (String, String) =
            tx.one(&sql!("SELECT title, notification FROM deliveries WHERE id = ?", &id))?;
        let mut notification = read(&json);
        clean_all(&mut notification, &["title"]);
        // A report's lines quote causes, whose messages may have changed since.
        if let Some(lines) = notification.get_mut("lines").and_then(Value::as_array_mut) {
            lines.retain(|line| line.as_str().is_some_and(|line| !line.starts_with(' ')));
        }
        notification.get_mut("alerts").and_then(Value::as_array_mut).into_iter().flatten().for_each(of_alert);
        tx.execute(&sql!(
            "UPDATE deliveries SET title = ?, notification = ? WHERE id = ?",
            clean(&title),
            notification.to_string(),
            id
        ))?;
    }
    Ok(())
}
