//! A reservation's occurrences, their use, and giving back.

use axum::extract::Path;
use axum::routing::{get, post};
use axum::{Json, Router};
use chrono::NaiveDate;
use serde_json::{Value, json};

use super::body::Body;
use super::requests::present;
use super::{Caller, Result};
use crate::app::App;
use crate::requests::occurrences::{self, OccurrenceView, Rescheduling};
use crate::values::{Listing, RequestId, Time};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/requests/{id}/occurrences", get(list))
        .route("/requests/{id}/occurrences/{day}/{how}", post(reschedule))
        .route("/requests/{id}/give-back", post(give_back))
}

fn present_occurrence(one: &OccurrenceView, now: Time) -> Value {
    let booking = one.booking.as_ref();
    let used = booking.and_then(|booking| {
        let until = booking.counted_until?;
        Some(json!({"until": until, "hours": booking.used, "reserved": booking.reserved_until(until), "percent": booking.used_percent()}))
    });
    json!({
        "day": one.day, "state": one.standing, "starts_at": one.window.starts_at, "ends_at": one.window.ends_at, "moved": one.is_moved,
        "scheduler_name": booking.map(|booking| &booking.name), "scheduler_id": booking.and_then(|booking| booking.scheduler_id.as_ref()), "nodes": booking.map(|booking| &booking.nodes),
        "lost_nodes": one.lost(now), "offer": one.offer, "busy_nodes": one.busy, "used": used,
    })
}

async fn list(Caller { app, actor }: Caller, Path(id): Path<RequestId>) -> Result<Json<Listing<Value>>> {
    let (_, all) = occurrences::list(&app, &actor, id).await?;
    Ok(Json(Listing::whole(all.iter().map(|one| present_occurrence(one, app.now())).collect())))
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum How {
    Move,
    Skip,
    Restore,
}

async fn reschedule(
    Caller { app, actor }: Caller,
    Path((id, day, how)): Path<(RequestId, NaiveDate, How)>,
    mut body: Body,
) -> Result<Json<Value>> {
    let (revision, overrule) = (body.require("revision")?, body.take("override")?);
    let how = match how {
        How::Move => Rescheduling::Move(body.parse()?),
        How::Skip => body.finish().map(|()| Rescheduling::Skip)?,
        How::Restore => body.finish().map(|()| Rescheduling::Restore)?,
    };
    Ok(Json(present(occurrences::reschedule(&app, &actor, (id, revision), Some(day), how, overrule).await?)))
}

async fn give_back(Caller { app, actor }: Caller, Path(id): Path<RequestId>, mut body: Body) -> Result<Json<Value>> {
    let unused = body.require("unused")?;
    body.finish()?;
    Ok(Json(present(occurrences::give_back(&app, &actor, id, unused).await?)))
}
