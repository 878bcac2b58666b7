use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

/// Why a request is not answered with 200.
#[derive(Debug)]
pub(crate) struct Refusal(pub(super) StatusCode, pub(super) String);

impl Refusal {
    pub(super) fn bad(reason: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.to_string())
    }

    pub(super) fn too_large(limit: std::fmt::Arguments<'_>) -> Self {
        Self(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request can hold at most {limit}; send smaller batches"),
        )
    }

    pub(super) fn busy() -> Self {
        Self(
            StatusCode::TOO_MANY_REQUESTS,
            "the pipeline is behind, and has taken none of these; send them again".into(),
        )
    }

    pub(super) fn stopping() -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "the pipeline is stopping; send these again".into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "1")])
            }
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, r#"Basic realm="restante""#)]),
            _ => None,
        };
        (self.0, advice, self.1 + "\n").into_response()
    }
}
