//! From a finding to an alert. This is where personal data is masked, before anything is stored or sent.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_formats::mask::MASKED;
use restante_ledger::alerts::{Alert, AlertStatus, CauseShare, LabelShare, Telling, Tracked};
use restante_ledger::{Ledger, Order, Result};

use super::finding::{Finding, total};
use super::settings::Voice;
use crate::alerts::Settings;
use crate::alerts::words::cut;

/// Where the console is, unless the configuration says otherwise.
const LOCAL_URL: &str = "http://127.0.0.1:7878";
const CAUSES: usize = 3;
const LABELS: usize = 4;
/// Labels are counted on this many of the latest letters.
const SAMPLE: u64 = 200;
/// A value that fewer of them have tells nothing.
const LEAST_PERCENT: u64 = 10;
const LONGEST_TEXT: usize = 400;

pub(super) fn link(settings: &Settings, page: &str) -> String {
    format!("{}{page}", settings.public_url.as_deref().unwrap_or(LOCAL_URL))
}

pub(super) fn masked(settings: &Settings, text: &str) -> String {
    cut(&settings.masks.text(text), LONGEST_TEXT)
}

/// The alert as it is now, without its labels.
pub(super) fn alert(settings: &Settings, voice: &Voice, finding: &Finding, now: Timestamp) -> Tracked {
    let mask = |text: &str| masked(settings, text);
    let causes = finding.causes.iter().take(CAUSES).map(|cause| {
        let CauseShare { id, consumer, topic, r#type, message, letters } = &cause.share;
        let [topic, r#type, message] = [topic, r#type, message].map(|text| text.as_deref().map(mask));
        CauseShare { id: id.clone(), consumer: mask(consumer), topic, r#type, message, letters: *letters }
    });
    let page = match (&finding.page, &finding.letters) {
        (Some(page), _) => page.clone(),
        (None, Some(scope)) => {
            let query = settings.masks.text(&scope.0);
            format!(
                "/letters?q={}",
                String::from_iter(url::form_urlencoded::byte_serialize(query.as_bytes()))
            )
        }
        (None, None) => "/alerts".into(),
    };
    let alert = Alert {
        id: Alert::id_of(&voice.rule, finding.subject.as_deref()),
        // By default it holds the query.
        rule: mask(&voice.rule),
        team: voice.team.clone(),
        subject: finding.subject.as_deref().map(mask),
        severity: voice.severity,
        status: if finding.muted { AlertStatus::Muted } else { AlertStatus::Firing },
        summary: mask(&finding.summary),
        letters: finding.letters.as_ref().map(|_| total(&finding.causes)),
        causes: causes.collect(),
        cause_count: finding.causes.len() as u64,
        labels: Vec::new(),
        finding: None,
        example: None,
        ending: None,
        still_open: None,
        url: link(settings, &page),
        page,
        started_at: now,
        seen_at: now,
        resolved_at: None,
    };
    Tracked { alert, telling: Telling { manner: voice.manner.clone(), ..Telling::default() } }
}

/// One real message of the finding's largest cause, whose own message lacks whatever varies.
pub(super) fn example(
    ledger: &Ledger,
    settings: &Settings,
    finding: &Finding,
    now: Timestamp,
) -> Result<Option<String>> {
    let (Some(scope), Some(cause)) = (&finding.letters, finding.causes.first()) else { return Ok(None) };
    let query = scope.with("cause", Some(&cause.share.id)).query(now)?;
    let Some(mut letter) = ledger.letters().page(&query, None, 1)?.0.pop() else { return Ok(None) };
    settings.masks.letter(&mut letter);
    let message = Some(letter.failure.message)
        .filter(|message| !message.is_empty() && Some(message) != cause.share.message.as_ref());
    Ok(message.map(|message| masked(settings, &message)))
}

/// Each label's most frequent value on the finding's latest letters. Whole letters are masked, since a label can
/// repeat what a rule hides elsewhere in its letter.
pub(super) fn labels(
    ledger: &Ledger,
    settings: &Settings,
    finding: &Finding,
    now: Timestamp,
) -> Result<Vec<LabelShare>> {
    let Some(scope) = &finding.letters else { return Ok(Vec::new()) };
    let causes = Vec::from_iter(finding.causes.iter().take(100).map(|cause| cause.share.id.as_str()));
    if causes.is_empty() {
        return Ok(Vec::new());
    }
    let query = scope.and(format_args!("cause:{}", causes.join(","))).query(now)?;
    let (mut sampled, mut counts) = (0_u64, BTreeMap::<String, BTreeMap<String, u64>>::new());
    ledger.letters().scan(&query, Order::Newest, Some(SAMPLE), |letters| -> Result<()> {
        for mut letter in letters {
            sampled += 1;
            settings.masks.letter(&mut letter);
            for (name, value) in letter.labels {
                let value = settings.masks.label(&name, &value).into_owned();
                *counts.entry(name).or_default().entry(value).or_default() += 1;
            }
        }
        Ok(())
    })?;
    let top = counts.into_iter().filter_map(|(name, values)| {
        let shown = values.into_iter().filter(|(value, _)| value != MASKED);
        let (value, count) = shown.min_by_key(|(_, count)| Reverse(*count))?;
        let percent = count * 100 / sampled;
        let tells = percent >= LEAST_PERCENT && (count > 1 || sampled == 1);
        tells.then(|| LabelShare {
            name: cut(&masked(settings, &name), 60),
            value: cut(&value, 100),
            percent: percent as u8,
        })
    });
    let mut top = Vec::from_iter(top);
    top.sort_by_key(|label| Reverse(label.percent));
    top.truncate(LABELS);
    Ok(top)
}
