//! `/api/v1`: each of the api's requests as JSON. One line here makes both its route and its description.

mod spec;
mod transfer;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use spec::Spec;

use crate::requests::{self, Request, Route};
use crate::web::app::{App, Lane};
use crate::web::input;
use crate::web::problem::Problem;

const ROOT: &str = "/api/v1";

#[derive(Default)]
struct Routes {
    router: Router<Arc<App>>,
    spec: Spec,
}

pub(crate) fn routes() -> Router<Arc<App>> {
    let Routes { router, spec } = transfer::add_to(Routes::default())
        .add::<requests::ListLetters>()
        .add::<requests::ShowLetter>()
        .add::<requests::ExactLetter>()
        .add::<requests::Family>()
        .add::<requests::CountLetters>()
        .add::<requests::CountBy>()
        .add::<requests::GetFacets>()
        .add::<requests::GetSeries>()
        .add::<requests::GetBacklog>()
        .add::<requests::GetReport>()
        .add::<requests::ListCauses>()
        .add::<requests::ShowCause>()
        .add::<requests::Explain>()
        .add::<requests::ShowTimeline>()
        .add::<requests::MuteCause>()
        .add::<requests::ResolveCause>()
        .add::<requests::NoteCause>()
        .add::<requests::MergeCauses>()
        .add::<requests::SplitCause>()
        .add::<requests::PreviewDiscard>()
        .add::<requests::Discard>()
        .add::<requests::PreviewRestore>()
        .add::<requests::Restore>()
        .add::<requests::Reclassify>()
        .add::<requests::PreviewPurge>()
        .add::<requests::Purge>()
        .add::<requests::ShowMirror>()
        .add::<requests::RebuildMirror>()
        .add::<requests::StopMirror>()
        .add::<requests::PreviewReplay>()
        .add::<requests::StartReplay>()
        .add::<requests::ListReplays>()
        .add::<requests::ShowReplay>()
        .add::<requests::ShowProgress>()
        .add::<requests::PauseReplay>()
        .add::<requests::ResumeReplay>()
        .add::<requests::CancelReplay>()
        .add::<requests::ListAlerts>()
        .add::<requests::ListDeliveries>()
        .add::<requests::ListAlertRules>()
        .add::<requests::TestChannels>()
        .add::<requests::ListAudit>()
        .add::<requests::ListSources>()
        .add::<requests::Check>()
        .add::<requests::WhoAmI>();
    let document = spec.finish();
    let describe = async move |State(app): State<Arc<App>>, request: Parts| {
        app.settings.caller(&request).map(|_| ([(header::CONTENT_TYPE, "application/json")], document))
    };
    let unknown =
        |status| async move || Problem::new(status, "there is no such route; openapi.json lists them");
    router
        .route(&format!("{ROOT}/openapi.json"), get(describe))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED))
        .route("/api/{*rest}", any(unknown(StatusCode::NOT_FOUND)))
}

impl Routes {
    fn add<R: Request>(mut self) -> Self {
        self.spec.request::<R>();
        self.serve(R::ROUTE, answer::<R>)
    }

    fn serve<T: 'static>(mut self, route: Route, handler: impl Handler<T, Arc<App>>) -> Self {
        let method = if route.is_post { post(handler) } else { get(handler) };
        self.router = self.router.route(&format!("{ROOT}{}", route.path), method);
        self
    }
}

/// The caller, if they may use the route. No body is read before this is known.
fn admit(app: &App, request: &Parts, route: Route) -> Result<requests::Caller, Problem> {
    Ok(app.settings.caller(request)?.acting_as(route.role)?)
}

async fn answer<R: Request>(
    State(app): State<Arc<App>>,
    mut parts: Parts,
    body: Body,
) -> Result<Json<R::Reply>, Problem> {
    let (caller, id) = (admit(&app, &parts, R::ROUTE)?, input::id(&mut parts).await?);
    let request: R = if R::ROUTE.is_post {
        input::json(&input::body(&app, body, input::MAX_BODY).await?, id)?
    } else {
        input::query(&parts, id.as_deref())?
    };
    let turn = app.turn(if R::IS_LONG { Lane::Long } else { Lane::Quick }).await?;
    turn.with_api(caller, |api| api.ask(request)).await.map(Json)
}
