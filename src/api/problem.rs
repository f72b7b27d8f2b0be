//! Errors as `application/problem+json`.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::error::Error;

const MEDIA_TYPE: &str = "application/problem+json";

pub struct Problem(pub Error);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, detail) = self.0.report();
        match self.0 {
            Error::Unauthenticated => {
                let detail = "Send a valid API token, as `Authorization: Bearer TOKEN`.";
                ([(header::WWW_AUTHENTICATE, "Bearer")], problem(status, detail, json!({}))).into_response()
            }
            Error::Invalid(problems) => {
                let field = problems.0.first().map(|first| &first.field).filter(|field| !field.is_empty());
                problem(status, &detail, json!({"field": field, "errors": problems}))
            }
            Error::NodesTaken { next_slot, alternatives, .. } => {
                problem(status, &detail, json!({"next_slot": next_slot, "alternatives": alternatives}))
            }
            _ => problem(status, &detail, json!({})),
        }
    }
}

fn problem(status: StatusCode, detail: &str, mut body: Value) -> Response {
    json_patch::merge(
        &mut body,
        &json!({"status": status.as_u16(), "title": status.canonical_reason(), "detail": detail}),
    );
    (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(body)).into_response()
}

/// Gives the router's own refusals, which are plain text, the same form.
pub async fn from_rejection(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error() || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == MEDIA_TYPE)
    {
        return response;
    }
    match status {
        // Only an address can fail to parse before a handler sees it.
        StatusCode::BAD_REQUEST => Problem(Error::NotFound).into_response(),
        _ => problem(status, status.canonical_reason().unwrap_or_default(), json!({})),
    }
}
