//! What a page may offer, so that no button or link leads to a refusal. The requests themselves check again.

use restante_engine::Result;
use restante_engine::replay::Plan;
use restante_ledger::Job;

use super::{Api, Caller, Role};

pub(crate) fn sees_alerts(caller: &Caller) -> bool {
    caller.query.is_none() || !caller.teams.is_empty()
}

pub(crate) fn sees_cause(api: &Api<'_>, id: &str) -> bool {
    api.cause(id).is_ok()
}

pub(crate) fn sees_replay(api: &Api<'_>, id: &str) -> bool {
    api.job(id).is_ok()
}

pub(crate) fn may_export(api: &Api<'_>, query: &str) -> bool {
    !api.is_masked()
        || api.select(query).and_then(|query| api.masks_cover(&query)).is_ok_and(|is_covered| !is_covered)
}

pub(crate) fn may_regroup(api: &Api<'_>, cause: &str) -> bool {
    as_operator(api, |api| super::causes::whole_cause(api, cause))
}

pub(crate) fn may_control(api: &Api<'_>, job: &Job) -> bool {
    as_operator(api, |api| api.job(&job.id))
}

pub(crate) fn may_resume(api: &Api<'_>, job: &Job) -> bool {
    Plan::of(job).and_then(|plan| plan.check_for_server(&api.engine.settings.pipelines)).is_ok()
}

pub(crate) fn may_test(api: &Api<'_>, channel: &String) -> bool {
    api.acting_as(Role::Operator, None).is_ok_and(|api| super::alerts::sees_channel(&api, channel))
}

fn as_operator<T>(api: &Api<'_>, check: impl FnOnce(&Api<'_>) -> Result<T>) -> bool {
    api.acting_as(Role::Operator, None).and_then(|api| check(&api)).is_ok()
}
