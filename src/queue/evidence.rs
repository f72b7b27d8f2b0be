//! How well a person's finished jobs used what they asked for.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::error::Result;
use crate::people::users;
use crate::scheduler::{FinishedJob, Measure, Outcome};
use crate::values::text::count;
use crate::values::{GroupId, JobId, Listing, PAGE_SIZE, Resource, Time};

/// A shorter job is a test or a slip, and says little.
const TELLING: TimeDelta = TimeDelta::minutes(1);
const LATEST: i64 = 100;
/// Below this share of what was asked, less should be asked for.
const WASTEFUL_PERCENT: f64 = 50.0;

/// Percents of what was asked. `None` is not measured.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Efficiency {
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
    pub time: Option<f64>,
    pub gpu: Option<f64>,
}

impl Efficiency {
    pub fn of(job: &FinishedJob) -> Self {
        let seconds = (job.ends_at - job.starts_at).as_seconds_f64();
        let percent =
            |used: Option<f64>, asked: f64| used.filter(|_| asked > 0.0).map(|used| (used * 100.0 / asked).min(100.0));
        Self {
            cpu: percent(job.cpu_seconds, seconds * job.cores as f64),
            memory: percent(job.peak_mib.map(|peak| peak as f64), job.memory_mib as f64),
            time: percent(Some(seconds), job.minutes.unwrap_or(0) as f64 * 60.0),
            gpu: job.gpu_percent.filter(|_| job.gpus > 0),
        }
    }

    pub fn parts(&self) -> [(&'static str, Option<f64>); 4] {
        [("CPU", self.cpu), ("Memory", self.memory), ("Time", self.time), ("GPU", self.gpu)]
    }
}

fn is_telling(job: &FinishedJob) -> bool {
    job.outcome == Outcome::Completed && job.ends_at - job.starts_at >= TELLING
}

/// What to ask for next time, with a quarter to spare on memory and half on time.
pub fn hint(job: &FinishedJob) -> Option<String> {
    match job.outcome {
        Outcome::OutOfTime => return Some("It ran out of time. Ask for more, or save checkpoints.".into()),
        Outcome::OutOfMemory => return Some("It ran out of memory. Ask for more.".into()),
        _ if !is_telling(job) => return None,
        _ => {}
    }
    let used = Efficiency::of(job);
    let enough = |percent: Option<f64>, asked: i64, spare: f64, step: u64, measure: Measure| {
        let needed = percent.filter(|percent| *percent < WASTEFUL_PERCENT)? / 100.0 * asked as f64 * spare;
        let needed = (needed.ceil() as u64).max(1).next_multiple_of(step);
        (needed < asked as u64).then(|| measure.quantity(needed))
    };
    let parts = [
        enough(used.cpu, job.cores, 1.25, 1, Measure::Amount(Resource::Cores)),
        enough(used.memory, job.memory_mib, 1.25, 1024, Measure::Amount(Resource::Memory)),
        enough(used.time, job.minutes.unwrap_or(0), 1.5, 10, Measure::Minutes),
    ];
    let parts = parts.into_iter().flatten().collect_vec();
    (!parts.is_empty()).then(|| format!("{} would have been enough.", crate::values::text::list(parts)))
}

/// The medians of completed jobs.
#[derive(Serialize)]
pub struct Evidence {
    pub jobs: u64,
    pub median: Efficiency,
    pub hint: String,
}

impl Evidence {
    fn of(jobs: &[FinishedJob]) -> Option<Self> {
        let all = jobs.iter().filter(|job| is_telling(job)).map(Efficiency::of).collect_vec();
        let median = |part: fn(&Efficiency) -> Option<f64>| {
            let measured = all.iter().filter_map(part).sorted_by(f64::total_cmp).collect_vec();
            measured.get(measured.len() / 2).copied()
        };
        let median = Efficiency {
            cpu: median(|one| one.cpu),
            memory: median(|one| one.memory),
            time: median(|one| one.time),
            gpu: median(|one| one.gpu),
        };
        let less = median.parts().into_iter().zip(["fewer cores", "less memory", "less time", "fewer GPUs"]);
        let less = less
            .filter(|((_, percent), _)| percent.is_some_and(|percent| percent < WASTEFUL_PERCENT))
            .map(|(_, less)| less)
            .collect_vec();
        let hint = match less[..] {
            [] => "As far as was measured, they ask for about what they use.".into(),
            _ => format!("Jobs like these would start sooner with {}.", crate::values::text::list(less)),
        };
        (!all.is_empty()).then_some(Self { jobs: all.len() as u64, median, hint })
    }

    pub fn basis(&self) -> String {
        format!("Used of what was asked: the median of {}.", count(self.jobs, "completed job"))
    }
}

/// Newest first. With `group`, those of the latest that count for it.
pub(super) async fn latest(
    db: &mut PgConnection,
    login: &str,
    group: Option<GroupId>,
    before: Option<(Time, i64)>,
    most: Option<i64>,
) -> Result<Vec<FinishedJob>> {
    let (ends_at, id) = before.unwrap_or((crate::values::time::NEVER, 0));
    Ok(sqlx::query_as!(
        FinishedJob,
        r#"SELECT id AS "id: JobId", name, login, account, qos, outcome, starts_at, ends_at, minutes, cores, memory_mib, gpus, cpu_seconds, peak_mib, gpu_percent
           FROM (SELECT * FROM job_history WHERE login = $1 AND (ends_at, id) < ($2, $3) ORDER BY ends_at DESC, id DESC LIMIT $4) latest
           WHERE $5::bigint IS NULL OR group_id = $5"#,
        login,
        ends_at,
        id,
        most.unwrap_or(LATEST),
        group as _,
    )
    .fetch_all(db)
    .await?)
}

/// To stand beside a request of that group. The caller has checked who may see the request.
pub async fn in_group(db: &mut PgConnection, login: &str, group: GroupId) -> Result<Option<Evidence>> {
    Ok(Evidence::of(&latest(db, login, Some(group), None, None).await?))
}

/// For the person themselves, and for admins and auditors.
pub async fn of_user(
    app: &App,
    actor: &Actor,
    login: &str,
    cursor: &str,
) -> Result<(Option<Evidence>, Listing<FinishedJob>)> {
    let (login, db) = (users::get(app, actor, login).await?.cluster_login, &mut *app.db.acquire().await?);
    let before = cursor.split_once('_').and_then(|(end, id)| {
        Some((Time::from_timestamp_micros(end.parse().ok().filter(|end| *end > 0)?)?, id.parse().ok()?))
    });
    let (evidence, jobs) = (
        Evidence::of(&latest(db, &login, None, None, None).await?),
        latest(db, &login, None, before, Some(PAGE_SIZE + 1)).await?,
    );
    Ok((evidence, Listing::new(jobs, |job| format!("{}_{}", job.ends_at.timestamp_micros(), job.id))))
}
