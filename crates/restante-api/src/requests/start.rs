//! Previewing and starting a replay.

use std::num::NonZeroU32;

use restante_core::{Record, State};
use restante_engine::replay::fix::{Fix, SchemaChoice};
use restante_engine::replay::{Plan, Preview, Progress, Risk};
use restante_engine::settings::{Percent, Replay, Sink, Wait};
use restante_engine::{Error, Result};
use restante_ledger::Lease;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, JobDetail, Request, Role, Route, refuse_empty, refused};

/// What to replay, and how. It can name no command, file or URL.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
    /// A query, which must not be empty. It takes open letters; parked ones too, if it names that state.
    pub q: String,
    /// `kafka:TOPIC`, `rabbitmq:QUEUE` or `redis:STREAM`, instead of the origin.
    #[schema(value_type = Option<String>)]
    pub to: Option<Sink>,
    /// The name of a configured pipeline to send through.
    pub pipeline: Option<String>,
    /// jq, over each value.
    pub fix: Option<String>,
    /// jq, over each key.
    pub fix_key: Option<String>,
    /// jq, over each array of headers.
    pub fix_headers: Option<String>,
    /// The schema to encode each value under, instead of its own: `latest`, a version as `v4`, or an id as `id57`.
    #[schema(value_type = Option<String>)]
    pub fix_schema: Option<SchemaChoice>,
    /// The new value of the one letter that the query takes.
    pub value: Option<String>,
    /// Send only originals. A letter whose origin record is gone then stays open.
    pub from_origin: bool,
    /// Send the stored bytes, not the originals.
    pub as_stored: bool,
    /// The size of the first wave: 5 by default, or one letter of each cause. 0 sends all at once.
    pub canary: Option<u32>,
    /// The most records a second.
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub rate: Option<NonZeroU32>,
    /// Halt when more than this share has come back, such as `20%`.
    #[schema(value_type = Option<String>)]
    pub halt_above: Option<Percent>,
    /// How long a wave waits for an outcome, such as `2m`.
    #[schema(value_type = Option<String>)]
    pub outcome_timeout: Option<Wait>,
    /// Why, for the audit trail.
    pub reason: Option<String>,
    /// Each risk that the preview names must be here, or in `skip`.
    pub accept: Vec<Risk>,
    /// Letters with these risks stay open, and the others are sent.
    pub skip: Vec<Risk>,
    /// From a preview: leaves out letters that arrived or changed after it.
    pub selection: Option<String>,
}

impl Order {
    pub fn plan(&self, settings: &Replay) -> Plan {
        let (order, usual) = (self.clone(), Plan::new(settings).with_canary(self.canary));
        let edited = order.value.map(Record::new);
        Plan {
            to: order.to,
            through: order.pipeline,
            fix: Fix {
                value: order.fix,
                key: order.fix_key,
                headers: order.fix_headers,
                edited,
                schema: order.fix_schema,
                ..Fix::default()
            },
            from_origin: order.from_origin,
            as_stored: order.as_stored,
            accept: order.accept.into_iter().collect(),
            skip: order.skip.into_iter().collect(),
            outcome_timeout: order.outcome_timeout.unwrap_or(usual.outcome_timeout),
            rate: order.rate,
            halt_above: order.halt_above.unwrap_or(usual.halt_above),
            ..usual
        }
    }

    /// For a person who is shown the preview, and whose yes accepts what is left.
    pub fn skip_damaging_risks(&mut self) {
        let open = Risk::DAMAGING
            .into_iter()
            .filter(|risk| !self.accept.contains(risk) && !self.skip.contains(risk));
        self.skip.extend(Vec::from_iter(open));
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Previewed {
    /// Makes the replay leave out letters that arrive or change after this preview.
    pub selection: String,
    #[serde(flatten)]
    pub preview: Preview,
}

impl Api<'_> {
    /// The order's letters under this plan, to which the command line may have added what an order cannot say.
    pub fn preview(&self, order: &Order, mut plan: Plan, progress: Progress<'_>) -> Result<Previewed> {
        refuse_empty(&order.q, State::Open)?;
        plan.confined_to.clone_from(&self.caller.query);
        let scope = self.scope()?;
        if let Some(Sink { topic, .. }) = plan.to.as_ref().filter(|to| !scope.admits_topic(&to.topic)) {
            return Err(Error::Forbidden(format!(
                "{topic} is outside the query that the token is confined to"
            )));
        }
        let (query, selection) = super::selection::select(self, &order.q, order.selection.as_deref())?;
        let replayable = query.clone().in_states(&[State::Open, State::Parked]);
        if plan.fix.edited.is_some() && self.engine.ledger.counts().total(&replayable)? > 1 {
            return Err(Error::Usage(
                "an edit needs a query for exactly one open letter, such as id:ID".into(),
            ));
        }
        // A fix could copy masked text to where no mask looks. Only an admin's is given that text.
        if plan.fix.in_words().next().is_some() {
            plan.masked = self.is_masked() && plan.fix.edited.is_none();
            if !plan.masked {
                self.expose(&replayable, "a fix")?;
            }
        }
        let mut preview = self.engine.replayer().preview(query, plan, &selection.token(0), progress)?;
        selection.refuse_more(|| Ok(preview.found.letters))?;
        preview.found.refusals.iter_mut().for_each(|refusal| self.mask_text(&mut refusal.reason));
        for group in preview.found.differences.iter_mut().filter(|_| !self.masks().is_empty()) {
            group.example = None;
            group.fields.iter_mut().for_each(|field| self.mask_text(field));
        }
        let examples = preview.found.change_groups.iter_mut().flat_map(|group| &mut group.example);
        for change in preview.found.changes.iter_mut().chain(examples).filter(|_| self.is_masked()) {
            self.mask_change(change)?;
        }
        for through in &mut preview.found.pipelines {
            // A stage's error quotes the record.
            through.failure.take_if(|_| !self.masks().is_empty());
        }
        Ok(Previewed { selection: selection.token(preview.found.letters), preview })
    }

    fn preview_as_ordered(&self, order: &Order) -> Result<Previewed> {
        let plan = order.plan(&self.engine.settings.replay);
        plan.check_for_server(&self.engine.settings.pipelines)?;
        self.preview(order, plan, &mut |_, _| true)
    }

    /// Makes a job of the previewed letters, and leases it to this process.
    pub fn start(&self, order: &Order, preview: &Preview) -> Result<Lease> {
        preview.objection(&order.accept).map_or(Ok(()), |objection| Err(refused(objection)))?;
        if preview.found.skipped > 0 && preview.found.skipped == preview.found.letters {
            return Err(refused("nothing was sent: each of these letters has a risk that is skipped".into()));
        }
        let lease = self.engine.replayer().start(preview, &self.caller.name, order.reason.as_deref())?;
        let gone = "nothing was sent: none of these letters is open, or someone else has taken them since the preview";
        lease.ok_or_else(|| refused(gone.into()))
    }
}

/// Tells what a replay would send where, what its fix changes, and its risks. Nothing is sent.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PreviewReplay(pub Order);

impl Request for PreviewReplay {
    type Reply = Previewed;
    const ROUTE: Route = Route::post("/replays/preview", Role::Operator);
    const IS_LONG: bool = true;

    fn about(&self) -> Option<String> {
        Some(self.0.q.clone())
    }

    fn answer(self, api: &Api<'_>) -> Result<Previewed> {
        api.preview_as_ordered(&self.0)
    }
}

/// Starts a replay, which the server then works on. Asking twice sends nothing twice.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct StartReplay(pub Order);

impl Request for StartReplay {
    type Reply = JobDetail;
    const ROUTE: Route = Route::post("/replays", Role::Operator);
    const IS_LONG: bool = true;

    fn about(&self) -> Option<String> {
        Some(self.0.q.clone())
    }

    fn answer(self, api: &Api<'_>) -> Result<JobDetail> {
        let lease = api.start(&self.0, &api.preview_as_ordered(&self.0)?.preview)?;
        // If this fails, the job is taken up when the lease lapses.
        api.engine.ledger.replays().surrender(&lease).ok();
        api.detail(api.engine.ledger.replays().get(&lease.job)?)
    }
}
