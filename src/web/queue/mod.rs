//! The queue, how priority works, and a person's finished jobs.

mod check;
mod job;
mod parts;

use askama::Template;
use axum::Router;
use axum::routing::get;
pub use parts::{EvidenceCard, RestrictionNote};
use parts::{job_path, remedy_link};

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, page};
use super::parts::{Badge, Pager, Tabs, Times};
use super::session::Visit;
use crate::access::Actor;
use crate::app::{App, Cluster};
use crate::error::{Error, Result};
use crate::jobs::Overview;
use crate::queue::evidence::{self, Efficiency, Evidence};
use crate::queue::{self, Queued, Whose};
use crate::scheduler::{Facts, FinishedJob, Level, Measure};
use crate::values::text::{count, grouped, word};
use crate::values::{Listing, Resource, time};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/queue", get(list))
        .route("/queue/priority", get(priority))
        .route("/queue/history", get(history))
        .merge(job::routes())
        .merge(check::routes())
}

/// The one that the form names, or else the first.
fn cluster<'a>(app: &'a App, form: &Form) -> Result<Option<&'a Cluster>> {
    form.given("cluster").map_or(Ok(app.clusters.first()), |name| app.cluster(&name).map(Some).ok_or(Error::NotFound))
}

#[derive(Template)]
#[template(path = "queue/list.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    cluster: Option<&'a Cluster>,
    clusters: Vec<Choice>,
    restriction: RestrictionNote,
    found: Option<(Overview, Listing<Queued>)>,
}

async fn list(visit: Visit, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let (cluster, mut found, whose) = (cluster(app, &form)?, None, form.choice("whose").unwrap_or(Whose::usual(actor)));
    if let Some(cluster) = cluster {
        found =
            queue::list(app, actor, cluster, (whose, form.given("login").as_deref()), form.get("cursor").parse().ok())
                .await?;
    }
    form.set("whose", word(whose));
    let restriction = RestrictionNote::load(&visit).await?;
    page(
        "Queue",
        List { actor, form: &form, times: visit.times(), cluster, clusters: Choice::clusters(app), restriction, found },
    )
}

impl List<'_> {
    fn whose(&self) -> [Choice; 3] {
        let all = if self.actor.reads_all() { "Everyone's" } else { "Mine and my groups'" };
        [
            Choice::of(Whose::Mine, "Mine"),
            Choice::of(Whose::All, all),
            Choice::of(Whose::Lingering, "Long interactive ones"),
        ]
    }
}

#[derive(Template)]
#[template(path = "queue/priority.html")]
struct Priority<'a> {
    actor: &'a Actor,
    clusters: Vec<(&'a Cluster, Option<Facts>, Vec<Level>)>,
}

async fn priority(Visit { app, actor }: Visit) -> Reply {
    let mut clusters = Vec::new();
    for cluster in app.clusters.iter() {
        let (facts, levels) = queue::priority(&app, cluster).await?;
        clusters.push((cluster, facts, levels));
    }
    page("How priority works here", Priority { actor: &actor, clusters })
}

impl Priority<'_> {
    fn length(minutes: &Option<u64>, otherwise: &str) -> String {
        minutes.map_or(otherwise.into(), |minutes| Measure::Minutes.quantity(minutes))
    }
}

#[derive(Template)]
#[template(path = "queue/history.html")]
struct History<'a> {
    actor: &'a Actor,
    form: &'a Form,
    times: Times,
    evidence: Option<Evidence>,
    jobs: Listing<FinishedJob>,
}

async fn history(visit: Visit, form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let (evidence, jobs) =
        evidence::of_user(app, actor, &form.given("user").unwrap_or(actor.login.clone()), form.get("cursor")).await?;
    page("Finished jobs", History { actor, form: &form, times: visit.times(), evidence, jobs })
}

impl History<'_> {
    fn asked(job: &FinishedJob) -> String {
        let size = [(Resource::Cores, job.cores), (Resource::Memory, job.memory_mib), (Resource::Gpus, job.gpus)];
        let size: crate::values::Amounts = size
            .into_iter()
            .filter(|(_, amount)| *amount > 0)
            .map(|(resource, amount)| (resource, amount as u64))
            .collect();
        let limit =
            job.minutes.map(|minutes| format!(" of {}", Measure::Minutes.quantity(minutes as u64))).unwrap_or_default();
        format!("{} · ran {}{limit}", size.as_hardware(), time::show_length(job.ends_at - job.starts_at))
    }
}
