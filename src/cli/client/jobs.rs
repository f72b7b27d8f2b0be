//! `berth why` and `berth check`.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use itertools::Itertools;
use serde_json::json;

use super::text::{facts, items, word};
use super::{Call, Outcome, Portal};
use crate::scheduler::JobPart;
use crate::values::Name;

/// Above the portal's own limit, so that its message is the one shown.
const MOST_BYTES: u64 = 150_000;
const RETRIES: usize = 3;

#[derive(Args)]
pub struct Why {
    /// As the scheduler prints it
    #[arg(value_name = "JOBID", value_parser = job_id)]
    job: JobPart,
    #[arg(long, value_parser = Name::parse)]
    cluster: Option<Name>,
}

fn job_id(text: &str) -> Result<JobPart, &'static str> {
    JobPart::parse(text).ok_or("write it like 4711 or 4711_2")
}

impl Call for Why {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let path = format!("{}/jobs/{}", portal.cluster(self.cluster).await?, self.job);
        let mut retries = 0..RETRIES;
        let job = loop {
            let mut job = portal.get(&path).await;
            let refusal = job.as_mut().err().and_then(|error| error.downcast_mut::<super::Refusal>());
            let Some(refusal) = refusal.filter(|refusal| refusal.problem["status"] == 404) else { break job? };
            refusal.problem["detail"] = format!("job {} is not in the queue, or is not yours to see", self.job).into();
            if retries.next().is_none() {
                break job?;
            }
            // Asking for a job that has just been submitted has the queue read again.
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        };
        let lines = [("State", "state"), ("Why", "explanation"), ("Advice", "advice"), ("Sooner", "backfill")];
        Ok(Outcome::good(facts(lines.map(|(label, key)| (label, word(&job[key])))), job))
    }
}

#[derive(Args)]
pub struct Check {
    script: PathBuf,
    #[arg(long, value_parser = Name::parse)]
    cluster: Option<Name>,
}

impl Call for Check {
    async fn call(self, portal: &Portal) -> anyhow::Result<Outcome> {
        let mut script = Vec::new();
        let read = std::fs::File::open(&self.script).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut script));
        read.with_context(|| format!("cannot read {}", self.script.display()))?;
        let body = json!({"script": encoding_rs::UTF_8.decode(&script).0});
        let answer = portal.post(&(portal.cluster(self.cluster).await? + "/job-check"), &body).await?;

        let is_good = answer["fits"] == true;
        let findings = items(&answer["findings"])
            .map(|one| (if one["is_fault"] == true { "Fault" } else { "Advice" }, word(&one["text"])));
        let verdict = if is_good { "It fits." } else { "It does not fit." };
        let parts = [verdict.into(), facts(findings), items(&answer["directives"]).map(word).join("\n")];
        Ok(Outcome { text: parts.iter().filter(|part| !part.is_empty()).join("\n\n"), answer, is_good })
    }
}
