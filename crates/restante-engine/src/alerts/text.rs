//! Notifications in words, for the channels that people read.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use restante_ledger::alerts::CauseShare;

use super::notification::{Change, Item, Notification};
use crate::alerts::words::{cut, letters};
use crate::words;

/// A digest spells out this many alerts.
const ALERTS: usize = 10;

/// One line in which a chat or mail program finds no link and no mention. Dotted names of topics and classes are
/// left as they are, so a bare host name is caught only by a path or a common ending.
pub(super) fn inert(text: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let host = r"(?i)\bwww\.[\w.-]+|[\w.-]+\.(?:[\w-]+(?::\d+)?[/?#]|(?:com|net|org|io|cn|co|me|ru|xyz|top)\.?(?:[^\w.-]|$))";
        [r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+", host]
            .map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
    });
    let [unseen, host] = &*PATTERNS;
    let line = unseen.replace_all(text, " ");
    let line = host.replace_all(&line, |host: &Captures<'_>| host[0].replace('.', "[.]"));
    line.replace("://", "[:]//").replace('@', "(at)")
}

/// Inert lines, and the one link that goes with them.
pub(super) struct Section {
    pub(super) lines: Vec<String>,
    pub(super) url: String,
}

pub(super) struct Text {
    pub(super) title: String,
    pub(super) sections: Vec<Section>,
}

impl Text {
    pub(super) fn of(notification: &Notification) -> Self {
        let Notification { alerts, omitted, url, title, .. } = notification;
        if !notification.lines.is_empty() {
            let lines = notification.lines.iter().map(|line| cut(&inert(line), 600)).collect();
            return Self {
                title: format!("Restante {}", inert(title)),
                sections: vec![Section { lines, url: url.clone() }],
            };
        }
        let digest = alerts.len() > 1;
        let mut sections = Vec::from_iter(alerts.iter().take(ALERTS).map(|item| section(item, digest)));
        let lines = match alerts.len().saturating_sub(ALERTS) + omitted {
            0 if alerts.is_empty() => Some("Alerts are listed here:".into()),
            0 => None,
            more => Some(format!("… and {more} more:")),
        };
        sections.extend(lines.map(|line| Section { lines: vec![line], url: url.clone() }));
        Self { title: format!("Restante {}", inert(title)), sections }
    }

    /// The title and the body. If that is cut to so many bytes, it still ends with a link.
    pub(super) fn whole(&self, bytes: usize) -> String {
        let whole = format!("{}\n\n{}", self.title, self.body());
        match self.sections.last().filter(|_| whole.len() > bytes) {
            Some(last) => format!(
                "{}\n{}",
                cut(&whole, bytes.saturating_sub(last.url.len() + 1).max(bytes / 2)),
                cut(&last.url, bytes / 2 - 1)
            ),
            None => whole,
        }
    }

    /// The sections as paragraphs.
    pub(super) fn body(&self) -> String {
        let paragraph = |section: &Section| format!("{}\n{}", section.lines.join("\n"), section.url);
        Vec::from_iter(self.sections.iter().map(paragraph)).join("\n\n")
    }
}

fn section(item: &Item, digest: bool) -> Section {
    let alert = &item.alert;
    let mut lines = Vec::from_iter(digest.then(|| item.heading()));
    let named = alert.causes.len().min(if digest { 1 } else { usize::MAX });
    lines.extend(alert.causes[..named].iter().map(cause));
    if alert.cause_count > named as u64 {
        lines.push(format!("… of {} causes in all", words::number(alert.cause_count)));
    }
    let example = alert.example.as_ref().filter(|_| item.change != Change::Resolved);
    lines.extend(example.map(|message| format!("For example: {message}")));
    lines.extend(alert.finding_in_words().filter(|_| item.change != Change::Resolved));
    if item.change != Change::Resolved && !alert.labels.is_empty() {
        lines.push(format!("Labels: {}", alert.labels_in_words()));
    }
    lines.push(format!(
        "Rule {}, since {}",
        alert.rule,
        restante_ledger::zone::local(alert.started_at).strftime("%F %R %Z")
    ));
    Section { lines: lines.iter().map(|line| cut(&inert(line), 600)).collect(), url: alert.url.clone() }
}

fn cause(cause: &CauseShare) -> String {
    let error =
        words::error(cause.r#type.as_deref(), cause.message.as_deref().unwrap_or("(various messages)"));
    let on = cause.topic.as_ref().map(|topic| format!(" on {topic}")).unwrap_or_default();
    format!("Cause {} ({}, {}{on}): {error}", cause.id, letters(cause.letters), cause.consumer)
}
