use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use restante_engine::Error;
use restante_ledger::Error as Ledger;
use serde::Serialize;
use utoipa::ToSchema;

/// An error, as RFC 9457 describes it.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    pub(crate) title: &'static str,
    status: u16,
    /// What is wrong, and what to do about it.
    pub(crate) detail: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), detail: crate::words::cut(&detail.to_string(), 2000) }
    }

    pub(crate) fn bad(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub(crate) fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Usage(_) | Error::Ledger(Ledger::Query(_)) => StatusCode::BAD_REQUEST,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::Ledger(Ledger::NotFound(_)) => StatusCode::NOT_FOUND,
            Error::Ledger(Ledger::Refused(_)) => StatusCode::CONFLICT,
            Error::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Ledger(error) if error.is_too_slow() => {
                let advice =
                    "the query took too long and was stopped; narrow it, such as by cause, topic or since";
                return Self::new(StatusCode::UNPROCESSABLE_ENTITY, advice);
            }
            Error::Ledger(error) if error.is_unavailable() => StatusCode::SERVICE_UNAVAILABLE,
            Error::Kafka(_) | Error::Unsure(_) | Error::Remote(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => {
                tracing::error!("a request failed: {error}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (self.status(), kind, axum::Json(&self)).into_response();
        let hint = match self.status() {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
