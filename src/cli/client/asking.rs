//! `berth request` and `berth slots`. The portal checks every value, so they go to it as typed.

use clap::{Args, Subcommand};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::text::{facts, when};
use super::{Call, Formatted, Outcome, Portal, requests};
use crate::values::Name;

#[derive(Subcommand)]
pub enum Ask {
    /// Nodes for a time
    Reservation(Box<Formatted<Reservation>>),
    /// A higher priority for waiting jobs
    Boost(Box<Formatted<Boost>>),
    /// A higher limit for a time
    Exception(Box<Formatted<Exception>>),
}

#[derive(Args, Serialize)]
struct Common {
    /// One of yours, as the portal's home page lists them
    #[arg(long)]
    share: String,
    /// Why you need it. The approver decides on this
    #[arg(long)]
    reason: String,
    /// Like 2030-06-01T09:00, in your zone in Berth [default: once approved]
    #[arg(long = "from", value_name = "TIME")]
    starts_at: Option<String>,
    /// A time, or the last day
    #[arg(long = "until", value_name = "TIME")]
    ends_at: String,
    /// An answer to one of the site's own questions
    #[arg(long = "answer", value_name = "ID=TEXT", value_parser = answer)]
    #[serde(skip)]
    answers: Vec<(String, String)>,
    /// Show what it would give, and file nothing
    #[arg(long)]
    #[serde(skip)]
    dry_run: bool,
}

fn answer(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(id, text)| (id.into(), text.into())).ok_or("write it as ID=TEXT")
}

impl Common {
    async fn file(self, portal: &Portal, kind: &str, own: Value) -> anyhow::Result<Outcome> {
        let mut body = json!({"kind": kind, "answers": Value::from_iter(self.answers.clone())});
        // A merge leaves out what is null.
        [json!(self), own].iter().for_each(|part| json_patch::merge(&mut body, part));
        if self.dry_run {
            let preview = portal.post("/requests/preview", &body).await?;
            return Ok(Outcome::good(requests::assessment(&preview) + "\nNothing is filed.", preview));
        }
        requests::shown(portal, portal.post("/requests", &body).await?).await
    }
}

#[derive(Args, Serialize)]
struct Nodes {
    #[arg(long)]
    partition: Option<String>,
    #[arg(long)]
    nodes: Option<u64>,
    /// As many nodes as have this many GPUs
    #[arg(long)]
    gpus: Option<u64>,
    /// As many nodes as have this many cores
    #[arg(long)]
    cores: Option<u64>,
    /// Where the partition's nodes differ
    #[arg(long)]
    node_type: Option<String>,
    /// Like cpu[01-04]
    #[arg(long)]
    node_names: Option<String>,
}

#[derive(Args)]
pub struct Reservation {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    nodes: Nodes,
    /// Who may run jobs in it [default: you]
    #[arg(long, value_delimiter = ',', value_name = "LOGINS")]
    users: Option<Vec<String>>,
    /// Like FREQ=WEEKLY;COUNT=10
    #[arg(long, value_name = "RRULE")]
    repeat: Option<String>,
}

impl Call for Reservation {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let mut own = json!(self.nodes);
        (own["users"], own["repeat"]) = (json!(self.users), json!(self.repeat));
        self.common.file(portal, "reservation", own).await
    }
}

#[derive(Args)]
pub struct Boost {
    #[command(flatten)]
    common: Common,
    /// [default: all of yours in the share]
    #[arg(long, value_delimiter = ',', value_name = "IDS")]
    jobs: Option<Vec<String>>,
    #[arg(long)]
    level: Option<String>,
}

impl Call for Boost {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        self.common.file(portal, "boost", json!({"jobs": self.jobs, "level": self.level})).await
    }
}

#[derive(Args, Serialize)]
#[group(required = true)]
struct Totals {
    /// The new total of cores
    #[arg(long)]
    cores: Option<u64>,
    /// The new total of memory
    #[arg(long)]
    memory_gib: Option<u64>,
    /// The new total of GPUs
    #[arg(long)]
    gpus: Option<u64>,
    /// The new total of running and waiting jobs
    #[arg(long)]
    jobs: Option<u64>,
}

#[derive(Args)]
pub struct Exception {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    totals: Totals,
    /// Raise your own limit in the share, not its ceiling
    #[arg(long)]
    per_member: bool,
}

impl Call for Exception {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let scope = if self.per_member { "per_member" } else { "ceiling" };
        self.common.file(portal, "exception", json!({scope: self.totals})).await
    }
}

#[derive(Args)]
pub struct Slots {
    #[command(flatten)]
    nodes: Nodes,
    #[arg(long)]
    hours: String,
    #[arg(long, value_name = "TIME")]
    after: Option<String>,
    /// Whose rules apply [default: your first]
    #[arg(long)]
    share: Option<String>,
    #[arg(long, value_parser = Name::parse)]
    cluster: Option<Name>,
}

impl Call for Slots {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let request =
            portal.start(Method::GET, &(portal.cluster(self.cluster).await? + "/earliest")).query(&self.nodes);
        let query = [("hours", Some(self.hours)), ("after", self.after), ("share", self.share)];
        let (slot, zone) = tokio::try_join!(portal.finish(request.query(&query)), portal.zone())?;
        let found = [("From", when(&slot, "starts_at", zone)), ("Until", when(&slot, "ends_at", zone))];
        Ok(Outcome::good(facts(found), slot))
    }
}
