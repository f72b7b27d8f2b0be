//! `berth list`, `show`, and the commands that act on one request.

use std::io::IsTerminal;

use anyhow::ensure;
use chrono_tz::Tz;
use clap::Args;
use itertools::Itertools;
use reqwest::Method;
use serde_json::{Value, json};

use super::text::{facts, items, table, when, word};
use super::{Call, Outcome, Portal};

fn state(request: &Value) -> String {
    let own = word(&request["state"]).replace('_', " ");
    match (request["grant"]["state"].as_str(), request["grant"]["sync"].as_str()) {
        (Some(grant), Some("applied")) if own == "approved" => grant.into(),
        (Some("ended"), Some("pending")) => "ended, being taken back".into(),
        (Some(grant), Some("pending")) if own == "approved" => format!("{grant}, being applied"),
        (Some(grant), Some(sync)) => format!("{own}: {grant}, {sync}"),
        _ => own,
    }
}

/// As granted, or else as asked.
fn time(request: &Value, edge: &str, zone: Tz) -> String {
    when(if request["grant"].is_null() { request } else { &request["grant"] }, edge, zone)
}

fn describe(portal: &Portal, request: &Value, zone: Tz) -> String {
    let (id, grant) = (&request["id"], &request["grant"]);
    let lines = facts([
        ("State", state(request)),
        ("Detail", word(&grant["detail"])),
        ("Share", word(&request["share"])),
        ("Owner", word(&request["owner"])),
        ("From", time(request, "starts_at", zone)),
        ("Until", time(request, "ends_at", zone)),
        ("Nodes", items(&grant["nodes"]).map(word).join(", ")),
        ("Reservation", [&grant["scheduler_name"], &grant["scheduler_id"]].map(word).join(" ").trim().into()),
        ("Reason", word(&request["reason"])),
        ("Revision", word(&request["revision"])),
        ("Step", if word(&request["state"]).starts_with("awaiting") { word(&request["step"]) } else { String::new() }),
        ("Page", portal.link(&format!("/requests/{id}"))),
    ]);
    format!("#{id} {}\n{lines}", word(&request["title"]))
}

pub(super) async fn shown(portal: &Portal, request: Value) -> anyhow::Result<Outcome> {
    let mut text = describe(portal, &request, portal.zone().await?);
    if !request["grant"].is_null() {
        let context = portal.get(&format!("/requests/{}/context", request["id"])).await?;
        text.extend(context["submit_line"].as_str().map(|line| format!("\n\nSubmit jobs with: {line}")));
    }
    if ["changes_requested", "rejected"].contains(&&*word(&request["state"])) {
        let timeline = portal.get(&format!("/requests/{}/timeline", request["id"])).await?;
        let decision = items(&timeline["items"]).filter(|event| event["kind"] == "decision").last();
        text.extend(decision.map(|event| format!("\n\n{}: {}", word(&event["actor"]), word(&event["note"]))));
    }
    Ok(Outcome::good(text, request))
}

pub(super) fn assessment(preview: &Value) -> String {
    let pairs = ["changes", "facts", "impact"].into_iter().filter_map(|part| preview[part].as_object()).flatten();
    let warnings = items(&preview["warnings"]).map(|warning| ("Warning", word(warning)));
    facts(pairs.map(|(label, value)| (&**label, word(value))).chain(warnings))
}

#[derive(Args)]
pub struct List {
    /// All that you may see
    #[arg(long)]
    all: bool,
    /// Those that wait for your decision
    #[arg(long, conflicts_with_all = ["all", "state"])]
    review: bool,
    /// reservation, boost, exception or allocation
    #[arg(long)]
    kind: Option<String>,
    /// draft, awaiting_supervisor, awaiting_admin, changes_requested, approved, rejected, withdrawn or lapsed
    #[arg(long)]
    state: Option<String>,
    /// The most to list
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Call for List {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let (path, mine) = if self.review { ("/review", None) } else { ("/requests", (!self.all).then_some("true")) };
        let (mut found, mut cursor) = (Vec::new(), None);
        loop {
            let query = [
                ("kind", self.kind.as_deref()),
                ("state", self.state.as_deref()),
                ("mine", mine),
                ("cursor", cursor.as_deref()),
            ];
            let page = portal.finish(portal.start(Method::GET, path).query(&query)).await?;
            found.extend(items(&page["items"]).cloned());
            cursor = Some(word(&page["next"])).filter(|next| !next.is_empty());
            if cursor.is_none() || found.len() >= self.limit {
                break;
            }
        }
        let has_more = cursor.is_some() || found.len() > self.limit;
        found.truncate(self.limit);
        let zone = portal.zone().await?;
        let row = |one: &Value| {
            [
                word(&one["id"]),
                word(&one["title"]),
                word(&one["share"]),
                word(&one["owner"]),
                state(one),
                time(one, "ends_at", zone),
            ]
        };
        let header = ["ID", "WHAT", "SHARE", "OWNER", "STATE", "UNTIL"].map(String::from);
        let text = if found.is_empty() {
            "No requests.".into()
        } else {
            table([header].into_iter().chain(found.iter().map(row)))
        };
        let more = if has_more { "\nThere are more. Raise --limit to see them." } else { "" };
        Ok(Outcome::good(text + more, json!({"items": found, "has_more": has_more})))
    }
}

#[derive(Args)]
pub struct Show {
    id: u64,
}

impl Call for Show {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        shown(portal, portal.get(&format!("/requests/{}", self.id)).await?).await
    }
}

#[derive(Args)]
pub struct Approve {
    id: u64,
    /// The revision that you have read. Without it, the request is shown and you are asked
    #[arg(long)]
    revision: Option<u64>,
    /// The step that you mean, from 0. With it, a repeat cannot approve your next step as well
    #[arg(long, requires = "revision")]
    step: Option<u64>,
    #[arg(long)]
    note: Option<String>,
}

impl Call for Approve {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let (path, mut body) = (
            format!("/requests/{}", self.id),
            json!({"revision": self.revision, "step": self.step, "note": self.note}),
        );
        if self.revision.is_none() {
            ensure!(
                std::io::stdin().is_terminal(),
                "pass --revision with the one that `berth show {}` gave you",
                self.id
            );
            let request = portal.get(&path).await?;
            let effect = assessment(&portal.post(&format!("{path}/preview"), &json!({})).await?);
            eprint!("{}\n\n{effect}\n\nApprove it? [y/N] ", describe(portal, &request, portal.zone().await?));
            let said = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(["y", "yes"].contains(&said.trim().to_lowercase().as_str()), "it is not approved");
            (body["revision"], body["step"]) = (request["revision"].clone(), request["step"].clone());
        }
        shown(portal, portal.post(&format!("{path}/approve"), &body).await?).await
    }
}

#[derive(Args)]
pub struct Close<const IS_GRANTED: bool> {
    id: u64,
    #[arg(long)]
    note: Option<String>,
}

impl<const IS_GRANTED: bool> Call for Close<IS_GRANTED> {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let path = format!("/requests/{}/{}", self.id, if IS_GRANTED { "end" } else { "withdraw" });
        shown(portal, portal.post(&path, &json!({"note": self.note})).await?).await
    }
}

#[derive(Args)]
pub struct Decline<const IS_FINAL: bool> {
    id: u64,
    /// The revision that you have read
    #[arg(long)]
    revision: u64,
    /// Why. The requester reads this
    #[arg(long)]
    note: String,
}

impl<const IS_FINAL: bool> Call for Decline<IS_FINAL> {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let path = format!("/requests/{}/{}", self.id, if IS_FINAL { "reject" } else { "return" });
        shown(portal, portal.post(&path, &json!({"revision": self.revision, "note": self.note})).await?).await
    }
}

#[derive(Args)]
pub struct Comment {
    id: u64,
    text: String,
}

impl Call for Comment {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let answer = portal.post(&format!("/requests/{}/comments", self.id), &json!({"text": self.text})).await?;
        Ok(Outcome::good(format!("Commented on #{}.", self.id), answer))
    }
}
