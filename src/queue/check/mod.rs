//! The job check: whether a script fits the queue definitions and its owner's shares, and the directives that would.

mod limits;
mod queues;

use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::bounds::{self, Bound, Where};
use super::{Remedy, evidence};
use crate::access::Actor;
use crate::app::{App, Cluster};
use crate::capacity;
use crate::error::{Error, Result};
use crate::people::users;
use crate::scheduler::script::{JobSpec, Script};
use crate::scheduler::{Facts, FinishedJob, Measure, Outcome, Reservation, Seat};
use crate::values::Name;
use crate::values::text::count;

const MOST_BYTES: usize = 100_000;
const MOST_SLIPS: usize = 20;

#[derive(Serialize)]
pub struct Finding {
    /// The job would be refused, never start, or not run as written. Otherwise this is advice.
    pub is_fault: bool,
    pub text: String,
    pub remedy: Option<Remedy>,
}

#[derive(Default, Serialize)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// With every correction made. Empty if there is none to make.
    pub directives: Vec<String>,
    /// Further findings are about a smaller job than was pasted.
    #[serde(skip)]
    is_cut: bool,
}

impl Verdict {
    fn fault(&mut self, text: impl Into<String>) {
        self.add(true, text.into(), None);
    }

    fn add(&mut self, is_fault: bool, text: String, remedy: Option<Remedy>) {
        let about_the_cut =
            text.strip_prefix("It").filter(|_| self.is_cut).map(|rest| format!("Cut down as above, it{rest}"));
        self.findings.push(Finding { is_fault, text: about_the_cut.unwrap_or(text), remedy });
    }

    fn cut(&mut self, spec: &mut JobSpec, measure: &Measure, most: u64) {
        self.is_cut |= *measure != Measure::Minutes;
        queues::reduce(spec, measure, most);
    }

    fn advise(&mut self, text: impl Into<String>) {
        self.add(false, text.into(), None);
    }

    pub fn fits(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_fault)
    }
}

/// An account that the person can submit to.
struct Membership {
    account: String,
    /// The QOS that they are confined to there.
    only_qos: Option<Name>,
    is_default: bool,
    is_blocked: bool,
    bounds: Vec<Bound>,
}

/// `login` is the portal login of whoever would submit it.
pub async fn check(app: &App, actor: &Actor, cluster: &Cluster, login: &str, text: &str) -> Result<Verdict> {
    if text.trim().is_empty() || text.len() > MOST_BYTES {
        return Err(Error::invalid(
            "script",
            "Paste a job script, of at most 100 kB. Its directives and its commands are enough.",
        ));
    }
    let (login, db) = (users::get(app, actor, login).await?.cluster_login, &mut *app.db.acquire().await?);
    let crate::jobs::Overview { facts, summary, .. } = crate::jobs::overview(db, cluster).await?.ok_or_else(|| {
        Error::conflict("Berth has not read this cluster's queue, so it cannot check a job against it.")
    })?;
    let dialect = cluster.scheduler.dialect();
    let (mut script, mut verdict) = (Script::read(text, dialect).for_scheduler(dialect), Verdict::default());
    let asked = script.spec().map_err(|why| {
        Error::invalid("script", [&[why], &script.slips[..script.slips.len().min(3)]].concat().join(" "))
    })?;
    script.slips.iter().take(MOST_SLIPS).for_each(|slip| verdict.fault(slip));

    let (mut spec, nodes) = (asked.clone(), capacity::load(db, app, cluster.name()).await?);
    let reservations = capacity::seen_reservations(db, cluster.name()).await?;
    // Where a reservation has a queue of its own, a job names it in place of a partition.
    let is_named = |one: &&Reservation| one.id.is_some() && one.id.as_deref() == spec.partition.as_deref();
    let reserved = reservations.iter().find(is_named);
    if let Some(reserved) = reserved {
        queues::fit_reservation(&mut spec, reserved, &login, app.now(), &mut verdict);
    }
    if reserved.is_none() || spec.partition.is_none() {
        queues::fit(&mut spec, &facts, &nodes.nodes, &mut verdict);
    }
    let is_theirs = |name: &str| {
        reservations.iter().any(|one| one.name == name && (one.users.is_empty() || one.users.contains(&login)))
    };
    if let Some(names) = spec.reservation.take_if(|names| !names.split(',').all(is_theirs)) {
        verdict.fault(format!("You have no reservation “{}”.", crate::values::text::excerpt(&names, 40)));
    }
    let memberships = memberships(db, cluster.name(), &login, &facts, &spec).await?;
    let (node_cores, gpus) =
        (queues::chosen(&spec, &facts).and_then(|queue| summary.node_cores.get(&queue.name)), spec.size.gpus);
    limits::fit(&mut spec, &memberships, node_cores.copied().unwrap_or(0), &mut verdict);
    if gpus > 0 && spec.size.gpus == 0 {
        queues::partition(&mut spec, &facts, &nodes.nodes, &mut verdict);
    }
    if spec.size.gpus > 1 && !evidence::latest(db, &login, None, None, None).await?.iter().any(uses_a_gpu_well) {
        verdict.advise(format!(
            "It asks for {}, and none of your latest jobs shows that one is kept busy. Run it on one GPU first: more help only a program that fills one.",
            count(spec.size.gpus, "GPU")
        ));
    }
    if script.runs_several_programs {
        verdict.advise("It starts several programs side by side. If they are independent, submit each as a job of its own, or as an array: each then starts sooner, and frees its cores when it ends.");
    }
    if spec != asked || !script.slips.is_empty() {
        script.change(&spec);
        verdict.directives = script.directives();
    }
    Ok(verdict)
}

/// Where the scheduler does not measure GPUs, a completed job is the best sign there is.
fn uses_a_gpu_well(job: &FinishedJob) -> bool {
    job.gpus > 0 && job.gpu_percent.map_or(job.outcome == Outcome::Completed, |percent| percent >= 50.0)
}

/// The default one first.
async fn memberships(
    db: &mut PgConnection,
    cluster: &str,
    login: &str,
    facts: &Facts,
    spec: &JobSpec,
) -> Result<Vec<Membership>> {
    let rows = sqlx::query!(
        r#"SELECT carrier, members -> $2 AS "seats!: Json<Vec<Seat>>", limits,
                  carrier IS NOT DISTINCT FROM (SELECT person ->> 'default_account' FROM seen_people WHERE cluster = $1 AND login = $2) AS "is_default!"
           FROM seen_carriers WHERE cluster = $1 AND members ? $2 AND (carrier <> 'root' OR NOT members -> $2 -> 0 ? 'is_person_wide') ORDER BY 4 DESC, 1 LIMIT 50"#,
        cluster,
        login,
    );
    let partition = queues::chosen(spec, facts).map_or("", |queue| &queue.name);
    let mut all = Vec::new();
    for row in rows.fetch_all(&mut *db).await? {
        let only_qos = row.seats.first().and_then(|seat| seat.qos.clone());
        let qos = only_qos.as_deref().or(spec.qos.as_deref()).or(row.limits.default_qos.as_deref()).unwrap_or("normal");
        let bounds = bounds::load(db, cluster, &Where::new(facts, login, &row.carrier, qos, partition)).await?;
        all.push(Membership {
            is_blocked: row.seats.iter().all(|seat| seat.blocked),
            account: row.carrier,
            only_qos,
            is_default: row.is_default,
            bounds,
        });
    }
    Ok(all)
}
