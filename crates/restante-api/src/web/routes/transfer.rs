//! The routes whose bodies are not one JSON value: letters in, letters out, and a value's exact bytes.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use restante_core::Letter;
use restante_http::Unreadable;
use restante_ledger::Stored;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use super::spec::parameters;
use super::{Routes, admit};
use crate::requests::{Api, ExactLetter, Export, Format, Import, Imported, POST_LETTERS, Request, Route};
use crate::web::app::{App, Lane, Permit};
use crate::web::input;
use crate::web::problem::Problem;

/// How long the client of an import or export may keep it waiting, as a pager does.
const SILENCE: Duration = Duration::from_secs(15 * 60);
const LINES: &str = "application/x-ndjson";
const BYTES: &str = "application/octet-stream";
const VALUE: Route = Route::get("/letters/{id}/value", ExactLetter::ROUTE.role);

pub(super) fn add_to(mut api: Routes) -> Routes {
    let spec = &mut api.spec;
    let letter = json!({"schema": spec.component::<Letter>()});
    let stored = json!({"application/json": {"schema": spec.component::<Stored>()}});
    let one_or_many = json!({"oneOf": [letter["schema"], {"type": "array", "items": letter["schema"]}]});
    let post = json!({
        "operationId": "PostLetters",
        "description": "Stores one letter, or an array or JSON Lines of them, all or none, and answers when they are durable. \
            The body may be gzipped, and `record.value` may be JSON. Posting a letter again adds nothing. At most 32 MiB and 50,000 letters.",
        "requestBody": {"required": true, "content": {"application/json": {"schema": one_or_many}, LINES: letter}},
    });
    spec.operation(POST_LETTERS, post, stored);

    let imported = json!({"application/json": {"schema": spec.component::<Imported>()}});
    let fields = spec.schema::<Import>();
    let body = json!({"required": true, "content": {LINES: letter}});
    let operation = json!({
        "operationId": "Import", "description": fields["description"], "parameters": parameters(&fields), "requestBody": body,
    });
    spec.operation(Import::ROUTE, operation, imported);

    let fields = spec.schema::<Export>();
    let operation = json!({"operationId": "Export", "description": fields["description"], "parameters": parameters(&fields)});
    spec.operation(Export::ROUTE, operation, json!({LINES: letter, "text/csv": {}}));

    let description =
        "Gives a letter's value, byte for byte. If a mask covers it, this is an audited admin action.";
    spec.operation(
        VALUE,
        json!({"operationId": "LetterValue", "description": description}),
        json!({BYTES: {}}),
    );

    api.serve(POST_LETTERS, post_letters)
        .serve(Import::ROUTE, import)
        .serve(Export::ROUTE, export)
        .serve(VALUE, value)
}

async fn post_letters(
    State(app): State<Arc<App>>,
    parts: Parts,
    body: Body,
) -> Result<Json<Stored>, Problem> {
    let caller = admit(&app, &parts, POST_LETTERS)?;
    let body = input::body(&app, body, input::MAX_LETTERS).await?;
    let post = move |api: &Api<'_>| {
        let reason = match restante_http::unpacked(&body, input::MAX_LETTERS) {
            Ok(body) => return api.post(&body),
            Err(Unreadable::TooLarge) => {
                format!("unpacked, this request's body can be at most {} MiB", input::MAX_LETTERS >> 20)
            }
            Err(Unreadable::Damaged(error)) => format!("the body's gzip is damaged: {error}"),
        };
        Err(restante_engine::Error::Usage(reason))
    };
    app.turn(Lane::Intake).await?.with_api(caller, post).await.map(Json)
}

async fn import(State(app): State<Arc<App>>, parts: Parts, body: Body) -> Result<Json<Imported>, Problem> {
    let (caller, request) = (admit(&app, &parts, Import::ROUTE)?, input::query(&parts, None)?);
    let turn = app.turn(Lane::Transfer).await?;
    let lines = BufReader::new(Upload {
        chunks: body.into_data_stream(),
        chunk: Bytes::new(),
        permit: turn.permit(),
    });
    turn.with_api(caller, move |api| api.import(&request, lines)).await.map(Json)
}

struct Upload {
    chunks: BodyDataStream,
    /// What is left of the last.
    chunk: Bytes,
    permit: Permit,
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let next = self
                .permit
                .wait_for_client(async { tokio::time::timeout(SILENCE, self.chunks.next()).await })?;
            let Some(chunk) = next else { return Ok(0) };
            self.chunk = chunk.map_err(io::Error::other)?;
        }
        (&self.chunk.split_to(buffer.len().min(self.chunk.len()))[..]).read(buffer)
    }
}

fn download(kind: &str, name: &str, body: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], body).into_response()
}

async fn value(State(app): State<Arc<App>>, mut parts: Parts) -> Result<Response, Problem> {
    let (caller, id) = (admit(&app, &parts, VALUE)?, input::id(&mut parts).await?.unwrap_or_default());
    let letter = app.turn(Lane::Quick).await?.with_api(caller, |api| api.ask(ExactLetter { id })).await?;
    let name = format!("{}.bin", letter.id.map(String::from).unwrap_or_default());
    let value = letter
        .record
        .value
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this letter's value is null"))?;
    Ok(download(BYTES, &name, value))
}

/// Hands what is written to the reply, and gives up on a client that does not read.
struct Pipe(mpsc::Sender<Result<Bytes, Problem>>, Permit);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.send_timeout(Ok(Bytes::copy_from_slice(bytes)), SILENCE);
        self.1
            .wait_for_client(sent)
            .map(|()| bytes.len())
            .map_err(|_| io::Error::other("the client has left"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn export(State(app): State<Arc<App>>, parts: Parts) -> Result<Response, Problem> {
    let (caller, request): (_, Export) = (admit(&app, &parts, Export::ROUTE)?, input::query(&parts, None)?);
    let (kind, name) = match request.format {
        Format::Jsonl => (LINES, "letters.jsonl"),
        Format::Csv => ("text/csv; charset=utf-8", "letters.csv"),
    };
    let (turn, (sender, mut receiver)) = (app.turn(Lane::Transfer).await?, mpsc::channel(4));
    let pipe = Pipe(sender.clone(), turn.permit());
    tokio::spawn(async move {
        if let Err(problem) = turn.with_api(caller, move |api| api.export(&request, pipe)).await {
            sender.send(Err(problem)).await.ok();
        }
    });
    // A refusal comes before the first byte. A later failure breaks the transfer, so it cannot look whole.
    let first = receiver.recv().await.transpose()?;
    let chunks = tokio_stream::iter(first.map(Ok)).chain(ReceiverStream::new(receiver));
    Ok(download(kind, name, Body::from_stream(chunks.map(|chunk| chunk.map_err(|problem| problem.detail)))))
}
