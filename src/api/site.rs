//! The API's description, the site's policy, how priority works, and the outbox.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use itertools::Itertools;
use serde_json::{Value, json};

use super::body::Query;
use super::clusters::Before;
use super::{Caller, Result};
use crate::app::App;
use crate::grants::control;
use crate::notify::{self, Stored, webhooks};
use crate::policy::{ApproverRole, Question, Rule};
use crate::values::{Kind, Listing};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/openapi.json", get(description))
        .route("/policy", get(policy))
        .route("/clusters/{name}/priority", get(priority))
        .route("/mail", get(mail))
        .route("/mail/retry", post(retry))
        .route("/webhooks", get(list_webhooks))
}

async fn description() -> impl IntoResponse {
    static JSON: LazyLock<String> = LazyLock::new(|| {
        serde_norway::from_str::<Value>(include_str!("openapi.yaml")).expect("the tests read it").to_string()
    });
    ([(CONTENT_TYPE, "application/json")], JSON.as_str())
}

async fn policy(Caller { app, .. }: Caller) -> Json<Value> {
    let policy = &app.config.policy;
    let approvers = Kind::ALL.map(|kind| (kind.word(), ApproverRole::chain_in_words(&ApproverRole::defaults(kind))));
    let rule = |rule: &Rule| json!({"when": rule.when.in_words(), "then": rule.outcomes_in_words()});
    let question = |one: &Question| {
        let required_when = one.required_when.as_ref().map(|when| when.in_words());
        json!({"id": one.id, "label": one.label, "kind": one.kind, "required": one.required, "required_when": required_when, "choices": one.choices})
    };
    Json(json!({
        "text": policy.text, "approvers": Value::from_iter(approvers), "holidays": policy.holidays,
        "rules": policy.rules.iter().map(rule).collect_vec(), "questions": policy.questions.iter().map(question).collect_vec(),
    }))
}

async fn priority(Caller { app, .. }: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    let cluster = app.find_cluster(&name)?;
    let (facts, levels) = crate::queue::priority(&app, cluster).await?;
    let (_, partitions) = control::definitions(&app, cluster).await?;
    let (guide, queues) = facts.map(|facts| (facts.guide, facts.queues)).unwrap_or_default();
    Ok(Json(json!({"guide": guide, "boost_levels": levels, "queues": queues, "partitions": partitions})))
}

async fn mail(Caller { app, actor }: Caller, Query(page): Query<Before>) -> Result<Json<Listing<Stored>>> {
    Ok(Json(notify::list(&app.db, &actor, page.cursor).await?))
}

async fn retry(Caller { app, actor }: Caller) -> Result<StatusCode> {
    notify::retry_now(&app.db, &actor, app.now()).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn list_webhooks(Caller { app, actor }: Caller) -> Result<Json<Listing<webhooks::WebhookHealth>>> {
    Ok(Json(Listing::whole(webhooks::health(&app.db, &actor).await?)))
}
