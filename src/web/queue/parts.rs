//! The pieces that the queue's pages share, and lend to others.

use askama::Template;
use askama::filters::HtmlSafe;

use crate::access::Actor;
use crate::conduct::{self, Restriction};
use crate::error::Result;
use crate::queue::evidence::Evidence;
use crate::queue::{Queued, Remedy};
use crate::scheduler::{Job, Outcome};
use crate::values::text::word;
use crate::web::parts::{Badge, Tabs, Times};
use crate::web::session::Visit;

impl Tabs {
    pub fn of_queue(actor: &Actor, current: &'static str) -> Self {
        let links = [
            ("/queue", "Jobs"),
            ("/queue/check", "Check a job"),
            ("/queue/history", "Finished jobs"),
            ("/queue/priority", "How priority works here"),
        ];
        let record = (format!("/conduct/{}", actor.login), "Your record");
        Self {
            name: "Queue",
            current,
            links: links.into_iter().map(|(href, label)| (href.into(), label)).chain([record]).collect(),
        }
    }
}

/// A task that runs is named; the waiting ones go by their array.
fn job_id(job: &Job) -> String {
    match job.tasks[..] {
        [(task, last)] if task == last => format!("{}_{task}", job.array),
        _ => job.array.to_string(),
    }
}

pub fn job_path(cluster: &str, job: &Job) -> String {
    format!("/queue/jobs/{cluster}/{}", job_id(job))
}

/// The address of the filled-in form, and what its button says. `job` is the one that it is for, if that is in the queue.
pub fn remedy_link(remedy: &Remedy, cluster: &str, job: Option<&Queued>) -> (String, &'static str) {
    let (path, label, mut fields) = match remedy {
        Remedy::Exception { share, scope, resource, amount } => {
            let fields = [
                ("share".into(), share.to_string()),
                ("scope".into(), word(scope)),
                (format!("{}.{resource}", scope.field()), amount.to_string()),
            ];
            ("/requests/new/exception", "Ask for an exception", fields.to_vec())
        }
        Remedy::Boost { share, level } => (
            "/requests/new/boost",
            "Ask for a boost",
            vec![("share".into(), share.to_string()), ("level".into(), level.to_string())],
        ),
        Remedy::Correction => ("/queue/check", "Correct the job", vec![("cluster".to_owned(), cluster.to_owned())]),
    };
    if let Some(Queued { job, person, .. }) = job {
        match remedy {
            Remedy::Correction => fields.push(("job".into(), job_id(job))),
            Remedy::Boost { .. } => fields.push(("jobs".into(), job.array.to_string())),
            Remedy::Exception { .. } => {}
        }
        fields.extend(person.iter().map(|(login, _)| ("owner".into(), login.to_string())));
    }
    (format!("{path}?{}", serde_urlencoded::to_string(fields).unwrap_or_default()), label)
}

impl Badge {
    pub fn of_job(queued: &Queued) -> Self {
        let tone = match &queued.explanation.remedy {
            _ if !queued.job.waiting => "good",
            Some(Remedy::Correction) => "bad",
            _ if queued.job.wait.is_for_nodes() => "info",
            _ => "warn",
        };
        Self { label: queued.explanation.label, tone }
    }

    pub fn of_outcome(outcome: &Outcome) -> Self {
        let (label, tone) = match outcome {
            Outcome::Completed => ("Completed", "good"),
            Outcome::Failed => ("Failed", "bad"),
            Outcome::Cancelled => ("Cancelled", "quiet"),
            Outcome::OutOfTime => ("Out of time", "warn"),
            Outcome::OutOfMemory => ("Out of memory", "warn"),
        };
        Self { label, tone }
    }
}

#[derive(Template)]
#[template(path = "queue/evidence.html")]
pub struct EvidenceCard<'a> {
    evidence: &'a Evidence,
    heading: &'a str,
}

impl HtmlSafe for EvidenceCard<'_> {}

impl<'a> EvidenceCard<'a> {
    pub fn new(evidence: &'a Evidence, heading: &'a str) -> Self {
        Self { evidence, heading }
    }
}

#[derive(Template)]
#[template(
    source = r#"{% if let Some(restriction) = restriction %}<div class="note bad"><p><strong>Your access is restricted.</strong> You can submit no new jobs until {{ times.end(restriction.ends_at) }}.</p>
<blockquote class="words">{{ restriction.reason }}</blockquote></div>{% endif %}"#,
    ext = "html"
)]
pub struct RestrictionNote {
    restriction: Option<Restriction>,
    times: Times,
}

impl HtmlSafe for RestrictionNote {}

impl RestrictionNote {
    pub async fn load(visit: &Visit) -> Result<Self> {
        Ok(Self { restriction: conduct::own_restriction(&visit.app, &visit.actor).await?, times: visit.times() })
    }
}
