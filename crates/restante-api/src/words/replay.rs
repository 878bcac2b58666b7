use restante_core::Record;
use restante_engine::replay::{Change, ChangeGroup, GroupState, Preview};
use restante_ledger::Job;
use serde::de::IgnoredAny;

use super::{count, number};

const FAR_BEHIND: u64 = 1000;

/// How the records would go, unless all go at once.
pub fn waves(preview: &Preview) -> Option<String> {
    let canary = preview.plan.canary.filter(|canary| u64::from(canary.get()) < preview.found.records)?;
    Some(format!(
        "A canary of {canary} goes first. The rest follow in growing waves, and a bounce of the canary halts them."
    ))
}

/// `status and total: 7 letters`.
pub fn change_group(ChangeGroup { fields, letters, .. }: &ChangeGroup) -> String {
    let fields = match &fields[..] {
        [] => "only white space or order".into(),
        [only] if only == "…" => "other fields".into(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    };
    format!("{fields}: {}", count(*letters, "letter"))
}

/// Each topic or pipeline that would get records.
pub fn destinations(preview: &Preview) -> Vec<String> {
    let topics = preview.found.targets.iter().map(|target| {
        let consumers = Vec::from_iter(target.consumers.iter().map(String::as_str)).join(", ");
        format!("{}: {} for {consumers}", target.topic, count(target.records, "record"))
    });
    let pipelines = preview.found.pipelines.iter().map(|through| {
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
    let unwatched = preview.found.unwatched.iter().map(|consumer| {
        format!(
            "No group's offsets can be read for {consumer}, so its letters will stay `replayed` unless they bounce."
        )
    });
    let found = &preview.found;
    let untraced = found.untraced.iter().map(|consumer| {
    format!("Letters of {consumer} name no origin offset, so its next letter with a sent key and value counts as the bounce.")
});
    let mut named = std::collections::HashSet::new();
    let groups = found.groups.iter().flat_map(|GroupState { name, topic, is_down, lag }| {
        let down = (*is_down && named.insert(name))
            .then(|| format!("The group {name} has no member, so no outcome will come until it runs."));
        let behind = (*lag >= FAR_BEHIND).then(|| {
            format!(
                "The group {name} is {} behind on {topic}, and must read those first.",
                count(*lag, "record")
            )
        });
        down.into_iter().chain(behind)
    });
    let reason = found.uncompared.as_deref().unwrap_or_default();
    let unchecked = [
        (found.without_original, format!("Sent as stored, since {reason}")),
        (
            found.unplaced,
            "Checked for newer records only from the time of failure, for want of an origin offset".into(),
        ),
        (found.without_origin, "Not checked for newer records, since their origin topic is unknown".into()),
    ];
    let unchecked = unchecked.into_iter().filter(|(letters, _)| *letters > 0);
    let unchecked = unchecked.map(|(letters, what)| format!("{what}: {}.", count(letters, "letter")));
    let has_fix = preview.plan.fix.in_words().next().is_some();
    let idle = (has_fix && preview.found.changed == 0 && preview.found.records > 0)
        .then(|| "The fix changes nothing.".into());
    let broken = preview.found.changes.iter().find_map(|Change { letter, before, after, .. }| {
        let flaw =
            json_flaw(after).filter(|_| json_flaw(before).is_none() && preview.plan.fix.schema.is_none())?;
        Some(format!("The value of {letter} was JSON, and no longer is: {flaw}."))
    });
    groups.chain(unwatched).chain(untraced).chain(unchecked).chain(idle).chain(broken).collect()
}

fn json_flaw(record: &Record) -> Option<serde_json::Error> {
    serde_json::from_slice::<IgnoredAny>(record.value.as_deref().unwrap_or_default()).err()
}

/// What has become of a job's letters so far.
pub fn progress(job: &Job) -> String {
    let others = [
        (job.confirmed, "recovered with a receipt"),
        (job.recovered.saturating_sub(job.confirmed), "recovered"),
        (job.bounced, "bounced"),
        (job.awaited(), "with no outcome yet"),
        (job.quiet, "with no bounce and no group to read"),
        (job.reset, "skipped by an offset reset"),
        (job.skipped, "skipped by their consumer"),
        (job.unconfirmed, "passed with no receipt"),
        (job.failed, "could not be sent"),
        (job.released, "given back"),
        (job.left(), "to go"),
        (job.unverified, "may have arrived twice, since the target could not be read back"),
    ];
    let others = others.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {} {what}", number(*n)));
    format!("{} of {} sent{}", number(job.sent), count(job.total, "letter"), String::from_iter(others))
}
