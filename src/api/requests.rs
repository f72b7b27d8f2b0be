//! Requests, decisions and grants.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::body::{Body, Query};
use super::{Caller, Result};
use crate::app::App;
use crate::audit::Event;
use crate::error::Error;
use crate::requests::{self, Assessment, Basis, Filing, Filter, Granted, Request, ReviewFilter, Verdict};
use crate::values::{AmountsInput, Ask, JobId, Listing, Office, PAGE_SIZE, RequestId, RequestState, Terms, Time, time};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/review", get(review))
        .route("/requests", get(list).post(file))
        .route("/requests/preview", post(preview))
        .route("/requests/{id}", get(show).patch(edit).delete(discard))
        .route("/requests/{id}/file", post(file_draft))
        .route("/requests/{id}/timeline", get(timeline))
        .route("/requests/{id}/context", get(context))
        .route("/requests/{id}/comments", post(comment))
        .route("/requests/{id}/preview", post(preview_approval))
        .route("/requests/{id}/approve", post(approve))
        .route("/requests/{id}/reject", post(async |caller, id, body| decline(caller, id, body, Verdict::Reject).await))
        .route("/requests/{id}/return", post(async |caller, id, body| decline(caller, id, body, Verdict::Return).await))
        .route("/requests/{id}/withdraw", post(withdraw))
        .route("/requests/{id}/end", post(end))
}

pub fn present(request: Request) -> Value {
    let waiting_for = request
        .waits_on()
        .map(Office::word)
        .or((request.state == RequestState::ChangesRequested).then_some("requester"));
    let granted = if request.is_amending() { request.granted_terms() } else { request.approved.clone() };
    let mut fields = present_terms(&request, request.asked.as_ref());
    let more = [
        ("id", json!(request.id)),
        ("state", json!(request.state)),
        ("revision", json!(request.revision)),
        ("title", json!(request.title)),
        ("cluster", json!(request.share.cluster)),
        ("group", json!(request.share.group)),
        ("step", json!(request.step)),
        ("approvers", json!(request.offices.iter().map(Office::word).collect::<Vec<_>>())),
        ("linked_to", json!(request.linked_to)),
        ("filed_by", json!(request.filer_login)),
        ("created_at", json!(request.created_at)),
        ("waiting_for", json!(waiting_for)),
        ("granted", granted.as_ref().map(|terms| present_terms(&request, Some(terms))).into()),
        ("grant", request.grant.as_ref().map(present_grant).into()),
    ];
    more.into_iter().for_each(|(name, value)| fields[name] = value);
    fields
}

fn present_terms(request: &Request, terms: Option<&Terms>) -> Value {
    let mut fields = json!(request.to_input(terms, Tz::UTC));
    let Some(terms) = terms else { return fields };
    let first = terms.ask.series().map(|series| series.first());
    let (starts_at, ends_at) =
        first.map_or((terms.starts_at, terms.ends_at), |first| (Some(first.starts_at), first.ends_at));
    (fields["starts_at"], fields["ends_at"]) = (json!(starts_at), json!(end_of(ends_at)));
    fields["links"] = terms
        .links
        .iter()
        .map(|link| json!({"share": link.share, link.scope.field(): AmountsInput::from(&link.amounts)}))
        .collect();
    if let Ask::Boost { jobs, .. } = &terms.ask {
        fields["jobs"] = json!((!jobs.is_empty()).then(|| jobs.iter().map(JobId::to_string).collect::<Vec<_>>()));
    }
    fields
}

fn end_of(end: Time) -> Option<Time> {
    (end != time::NEVER).then_some(end)
}

fn present_grant(grant: &Granted) -> Value {
    let Granted { status, detail, retry_at, scheduler_name, scheduler_id, nodes, is_degraded, used_percent, .. } =
        grant;
    json!({
        "state": status.state, "sync": status.sync, "starts_at": status.window.starts_at, "ends_at": end_of(status.window.ends_at),
        "ended_early": status.ended_early, "detail": detail, "retry_at": retry_at, "scheduler_name": scheduler_name, "scheduler_id": scheduler_id, "nodes": nodes,
        "degraded": is_degraded, "used_percent": used_percent,
    })
}

fn present_assessment(found: Assessment) -> Json<Value> {
    let (facts, impact) = (Value::from_iter(found.facts), Value::from_iter(found.impact));
    let change = |one: &requests::LimitChange| {
        (one.resource.label(), format!("{} → {}", one.resource.number(one.standing), one.resource.number(one.asked)))
    };
    Json(
        json!({"changes": Value::from_iter(found.changes.iter().map(change)), "facts": facts, "impact": impact, "warnings": found.warnings, "commands": found.commands}),
    )
}

fn basis(body: &mut Body) -> Result<Basis> {
    Ok(Basis { revision: body.require("revision")?, step: body.take("step")? })
}

/// The last field that these calls take.
fn note(mut body: Body) -> Result<String> {
    let note = body.take("note")?.unwrap_or_default();
    body.finish()?;
    Ok(note)
}

async fn list(Caller { app, actor }: Caller, Query(filter): Query<Filter>) -> Result<Json<Listing<Value>>> {
    Ok(Json(requests::list(&app, &actor, &filter, PAGE_SIZE).await?.map(present)))
}

async fn review(Caller { app, actor }: Caller, Query(filter): Query<ReviewFilter>) -> Result<Json<Listing<Value>>> {
    Ok(Json(requests::review(&app, &actor, &filter, PAGE_SIZE).await?.requests.map(present)))
}

async fn show(Caller { app, actor }: Caller, Path(id): Path<RequestId>) -> Result<Json<Value>> {
    Ok(Json(present(requests::get(&app, &actor, id).await?)))
}

async fn timeline(Caller { app, actor }: Caller, Path(id): Path<RequestId>) -> Result<Json<Listing<Event>>> {
    Ok(Json(Listing::whole(requests::timeline(&app, &actor, id).await?)))
}

/// What the request's page shows beside it.
async fn context(Caller { app, actor }: Caller, Path(id): Path<RequestId>) -> Result<Json<Value>> {
    let view = requests::view(&app, &actor, id).await?;
    let ids = |requests: &[requests::Summary]| Value::from_iter(requests.iter().map(|request| request.id.0));
    let deciders = view.deciders.iter().map(|(login, name)| json!({"login": login, "name": name}));
    Ok(Json(json!({
        "can": view.can,
        "deciders": Value::from_iter(deciders),
        "submit_line": view.submit_line,
        "at_the_end": view.at_the_end,
        "linked": ids(&view.linked),
        "earlier": ids(&view.earlier),
        "evidence": view.evidence,
        "waits_for_an_admin": view.writes_held,
    })))
}

async fn file(Caller { app, actor }: Caller, headers: HeaderMap, mut body: Body) -> Result<(StatusCode, Json<Value>)> {
    let filing = match (body.take("draft")?, body.take("direct")?) {
        (Some(true), Some(true)) => return Err(Error::invalid("direct", "A draft cannot be granted.").into()),
        (Some(true), _) => Filing::Draft,
        (_, Some(true)) => Filing::Direct,
        _ => Filing::File,
    };
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()));
    Ok((StatusCode::CREATED, Json(present(requests::file(&app, &actor, body.parse()?, filing, key.as_deref()).await?))))
}

async fn preview(Caller { app, actor }: Caller, body: Body) -> Result<Json<Value>> {
    Ok(present_assessment(requests::preview(&app, &actor, &body.parse()?, None).await?.assessment))
}

async fn edit(caller: Caller, Path(id): Path<RequestId>, body: Body) -> Result<Json<Value>> {
    change(caller, id, body, Filing::Draft).await
}

async fn file_draft(caller: Caller, Path(id): Path<RequestId>, body: Body) -> Result<Json<Value>> {
    change(caller, id, body, Filing::File).await
}

async fn change(Caller { app, actor }: Caller, id: RequestId, mut body: Body, filing: Filing) -> Result<Json<Value>> {
    let revision = body.require("revision")?;
    let filing = if body.take("direct")? == Some(true) { Filing::Direct } else { filing };
    Ok(Json(present(requests::edit(&app, &actor, id, revision, filing, |old| body.patch(old)).await?)))
}

async fn discard(Caller { app, actor }: Caller, Path(id): Path<RequestId>) -> Result<StatusCode> {
    requests::discard(&app, &actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn comment(Caller { app, actor }: Caller, Path(id): Path<RequestId>, mut body: Body) -> Result<StatusCode> {
    let text: String = body.require("text")?;
    body.finish()?;
    requests::comment(&app, &actor, id, &text, &[]).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn preview_approval(
    Caller { app, actor }: Caller,
    Path(id): Path<RequestId>,
    mut body: Body,
) -> Result<Json<Value>> {
    let granted: Body = body.take("granted")?.unwrap_or_default();
    body.finish()?;
    Ok(present_assessment(requests::preview_approval(&app, &actor, id, |asked| granted.patch(asked)).await?))
}

async fn approve(Caller { app, actor }: Caller, Path(id): Path<RequestId>, mut body: Body) -> Result<Json<Value>> {
    let (basis, granted): (_, Body) = (basis(&mut body)?, body.take("granted")?.unwrap_or_default());
    Ok(Json(present(requests::approve(&app, &actor, id, basis, &note(body)?, |asked| granted.patch(asked)).await?)))
}

async fn decline(
    Caller { app, actor }: Caller,
    Path(id): Path<RequestId>,
    mut body: Body,
    verdict: Verdict,
) -> Result<Json<Value>> {
    let basis = basis(&mut body)?;
    Ok(Json(present(requests::decline(&app, &actor, id, basis, verdict, &note(body)?).await?)))
}

async fn withdraw(Caller { app, actor }: Caller, Path(id): Path<RequestId>, body: Body) -> Result<Json<Value>> {
    Ok(Json(present(requests::withdraw(&app, &actor, id, &note(body)?).await?)))
}

async fn end(Caller { app, actor }: Caller, Path(id): Path<RequestId>, mut body: Body) -> Result<Json<Value>> {
    let overrule = body.take("override")?;
    Ok(Json(present(requests::end(&app, &actor, id, &note(body)?, overrule).await?)))
}
