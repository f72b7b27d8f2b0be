//! Answers that a browser saves and never shows, for both the pages and the API.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use crate::access::Actor;
use crate::app::App;
use crate::error::Result;
use crate::export::{self, List};
use crate::requests::Filter;
use crate::values::text::{encode, word};

fn named(name: &str, media_type: &'static str, body: Body) -> Response {
    let name = encode(name);
    (
        [
            (header::CONTENT_TYPE, media_type.into()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        ],
        body,
    )
        .into_response()
}

pub fn file((name, content): (String, Vec<u8>)) -> Response {
    named(&name, "application/octet-stream", content.into())
}

pub fn report(report: &crate::reports::Report) -> Result<Response> {
    let name = format!("{}-{}-to-{}.csv", word(report.topic), report.from, report.to);
    Ok(named(&name, "text/csv; charset=utf-8", report.csv()?.into()))
}

pub async fn list(app: App, actor: Actor, list: List, filter: Filter) -> Result<Response> {
    let name = format!("{}-{}.csv", word(list), app.today());
    Ok(named(&name, "text/csv; charset=utf-8", Body::from_stream(export::csv(app, actor, list, filter).await?)))
}
