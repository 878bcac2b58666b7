//! Previewing and starting a replay.

use std::num::NonZeroU32;

use restante_core::{Record, State};
use restante_engine::replay::fix::{Fix, SchemaChoice};
use restante_engine::replay::{Plan, Preview, Risk};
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
    /// `kafka:TOPIC`, instead of the origin.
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
    /// Send the record that the consumer read, from its origin offset.
    pub from_origin: bool,
    /// Send this many first, and go on only if they recover.
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub canary: Option<NonZeroU32>,
    /// The most records a second.
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub rate: Option<NonZeroU32>,
    /// Halt when more than this share has come back, such as `20%`.
    #[schema(value_type = Option<String>)]
    pub halt_above: Option<Percent>,
    /// How long a canary waits for an outcome, such as `2m`.
    #[schema(value_type = Option<String>)]
    pub outcome_timeout: Option<Wait>,
    /// Why, for the audit trail.
    pub reason: Option<String>,
    /// Each risk that the preview names must be here.
    pub accept: Vec<Risk>,
    /// From a preview: leaves out letters that arrived or changed after it.
    pub selection: Option<String>,
}

impl Order {
    pub fn plan(&self, settings: &Replay) -> Plan {
        let (order, usual) = (self.clone(), Plan::new(settings));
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
            canary: order.canary,
            outcome_timeout: order.outcome_timeout.unwrap_or(usual.outcome_timeout),
            rate: order.rate,
            halt_above: order.halt_above.unwrap_or(usual.halt_above),
            traced_only: false,
            confined_to: None,
        }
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
    pub fn preview(&self, order: &Order, mut plan: Plan) -> Result<Previewed> {
        refuse_empty(&order.q, State::Open)?;
        plan.confined_to.clone_from(&self.caller.query);
        let scope = self.scope()?;
        if let Some(Sink { topic }) = plan.to.as_ref().filter(|to| !scope.admits_topic(&to.topic)) {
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
        // A fix can copy masked text to where no mask looks, so it matters even when no diff is shown.
        if plan.fix.in_words().next().is_some() {
            self.expose(&replayable, "a fix")?;
        }
        let mut preview = self.engine.replayer().preview(query, plan)?;
        selection.refuse_more(|| Ok(preview.letters))?;
        preview.refusals.iter_mut().for_each(|refusal| self.mask_text(&mut refusal.reason));
        for through in &mut preview.pipelines {
            // A stage's error quotes the record.
            through.failure.take_if(|_| !self.masks().is_empty());
        }
        Ok(Previewed { selection: selection.token(preview.letters), preview })
    }

    fn preview_as_ordered(&self, order: &Order) -> Result<Previewed> {
        let plan = order.plan(&self.engine.settings.replay);
        plan.check_for_server(&self.engine.settings.pipelines)?;
        self.preview(order, plan)
    }

    /// Makes a job of the previewed letters, and leases it to this process.
    pub fn start(&self, order: &Order, preview: &Preview) -> Result<Lease> {
        let unaccepted = preview.unaccepted(&order.accept);
        if let Some(first) = unaccepted.first() {
            let names = Vec::from_iter(unaccepted.iter().map(ToString::to_string)).join(",");
            let risk = &preview.risks[first];
            return Err(refused(format!("nothing was sent: {risk}. To go on all the same, accept {names}")));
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

    fn answer(self, api: &Api<'_>) -> Result<JobDetail> {
        let lease = api.start(&self.0, &api.preview_as_ordered(&self.0)?.preview)?;
        // If this fails, the job is taken up when the lease lapses.
        api.engine.ledger.replays().surrender(&lease).ok();
        api.detail(api.engine.ledger.replays().get(&lease.job)?)
    }
}
