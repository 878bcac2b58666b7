use restante_core::Record;
use restante_engine::replay::{Change, Preview};
use restante_ledger::Job;
use serde::de::IgnoredAny;

use super::{count, number};

/// Each topic or pipeline that would get records.
pub fn destinations(preview: &Preview) -> Vec<String> {
    let topics = preview.targets.iter().map(|target| {
        let consumers = Vec::from_iter(target.consumers.iter().map(String::as_str)).join(", ");
        format!("{}: {} for {consumers}", target.topic, count(target.records, "record"))
    });
    let pipelines = preview.pipelines.iter().map(|through| {
        let failing =
            (through.failing > 0).then(|| format!("; {} would fail again", number(through.failing)));
        let first = through.failure.as_ref().map(|failure| format!(", the first at {failure}"));
        let failing = String::from_iter(failing.into_iter().chain(first));
        format!("pipeline {}: {}{failing}", through.name, count(through.records, "record"))
    });
    topics.chain(pipelines).collect()
}

/// What is worth knowing and is no risk.
pub fn notes(preview: &Preview) -> Vec<String> {
    let unwatched = preview.unwatched.iter().map(|consumer| {
        format!(
            "No group's offsets can be read for {consumer}, so its letters will stay `replayed` unless they bounce."
        )
    });
    let untraced = preview.untraced.iter().map(|consumer| {
        format!(
            "Letters of {consumer} name no origin offset, so one that fails again may arrive as a new letter."
        )
    });
    let uncompared = preview.uncompared.iter();
    let uncompared =
        uncompared.map(|reason| format!("The letters could not be compared with their originals: {reason}."));
    let has_fix = preview.plan.fix.in_words().next().is_some();
    let idle =
        (has_fix && preview.changed == 0 && preview.records > 0).then(|| "The fix changes nothing.".into());
    let broken = preview.changes.iter().find_map(|Change { letter, before, after, .. }| {
        let flaw =
            json_flaw(after).filter(|_| json_flaw(before).is_none() && preview.plan.fix.schema.is_none())?;
        Some(format!("The value of {letter} was JSON, and no longer is: {flaw}."))
    });
    unwatched.chain(untraced).chain(uncompared).chain(idle).chain(broken).collect()
}

fn json_flaw(record: &Record) -> Option<serde_json::Error> {
    serde_json::from_slice::<IgnoredAny>(record.value.as_deref().unwrap_or_default()).err()
}

/// What has become of a job's letters so far.
pub fn progress(job: &Job) -> String {
    let others = [
        (job.recovered, "recovered"),
        (job.bounced, "bounced"),
        (job.undecided(), "with no outcome yet"),
        (job.failed, "could not be sent"),
        (job.released, "given back"),
        (job.left(), "to go"),
        (job.unverified, "may have arrived twice, since the target could not be read back"),
    ];
    let others = others.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {} {what}", number(*n)));
    format!("{} of {} sent{}", number(job.sent), count(job.total, "letter"), String::from_iter(others))
}
