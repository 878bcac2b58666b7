//! The topic pattern, which says where in an MQTT topic the device's id is.

use regex::Regex;
use serde::Deserialize;

use crate::telemetry::{Rejection, Stage};

const PLACE: &str = "{device_id}";
const LONGEST_ID: usize = 128;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    text: String,
    regex: Regex,
}

impl Default for Pattern {
    fn default() -> Self {
        Self::try_from(format!("iot/{PLACE}/telemetry")).expect("the pattern is a constant")
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_filter = |level: &str| level == "+" || !level.contains(['+', '#', '{', '}']);
        let plain = text.replace(PLACE, "id");
        if text.matches(PLACE).count() != 1
            || !plain.strip_suffix("/#").unwrap_or(&plain).split('/').all(is_filter)
        {
            return Err(format!(
                "a topic pattern has {PLACE} once, and may have + as a level and # as the last"
            ));
        }
        let (levels, rest) = text.strip_suffix("/#").map_or((&*text, ""), |levels| (levels, "(?:/.*)?"));
        let level = |level: &str| match level {
            "+" => "[^/]*".into(),
            _ => Vec::from_iter(level.split(PLACE).map(regex::escape)).join("([^/]+)"),
        };
        let regex = format!("(?s)^{}{rest}$", Vec::from_iter(levels.split('/').map(level)).join("/"));
        Ok(Self { regex: Regex::new(&regex).map_err(|error| error.to_string())?, text })
    }
}

impl Pattern {
    pub(crate) fn device_id(&self, topic: &str) -> Result<String, Rejection> {
        let refused = |r#type, message: String| Err(Rejection::permanent(Stage::Topic, r#type, message));
        let Some(found) = self.regex.captures(topic) else {
            let topic = &topic[..topic.floor_char_boundary(200)];
            return refused("UnknownTopic", format!("the topic {topic:?} does not match {}", self.text));
        };
        if found[1].len() > LONGEST_ID || found[1].contains(char::is_control) {
            let message = format!("a device's id has at most {LONGEST_ID} bytes, and no control character");
            return refused("InvalidDeviceId", message);
        }
        Ok(found[1].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_filter_with_a_place_for_the_id() {
        let id =
            |pattern: &str, topic: &str| Pattern::try_from(pattern.to_owned()).unwrap().device_id(topic).ok();
        assert_eq!(id("+/dev.{device_id}/#", "eu/dev.温-1/a/b").unwrap(), "温-1");
        assert_eq!(id("+/dev.{device_id}/#", "eu/dev.7").unwrap(), "7");
        assert_eq!(id("+/dev.{device_id}/#", "eu/devx7"), None);
        assert_eq!(id("a/{device_id}", "a/b/c"), None);
        assert_eq!(id("a/{device_id}", "a/b\0"), None);
        for wrong in ["iot/+/telemetry", "{device_id}/{device_id}", "{site}/{device_id}", "#/{device_id}"] {
            assert!(Pattern::try_from(wrong.to_owned()).is_err(), "{wrong}");
        }
    }
}
