//! Printing and running a step, with the checks that PBS leaves out.

use itertools::Itertools;

use super::Pbs;
use super::blocks::stamp;
use super::commands::{Spelling, Words};
use super::tools::GONE;
use crate::clock::Clock;
use crate::scheduler::{Answer, Facts, Handle, JobChange, Refusal, Scheduler, Step};
use crate::values::Time;

const DENIED: &str = "PBS gives no reason. It denies hosts that are reserved, out of service, tied to a queue, \
                      or running a job that may not end in time, as one with no walltime.";

/// What the tools say of jobs for which the step has nothing left to do.
fn harmless(step: &Step) -> Vec<&'static str> {
    match step {
        Step::SetBoost { .. } => [&GONE[..], &["while job running"]].concat(),
        // An array that has begun cannot be moved, and its owner's other jobs still have to be.
        Step::DetachTasks { .. } => [&GONE[..], &["invalid for state"]].concat(),
        Step::DetachJobs { .. } | Step::ChangeJob { change: JobChange::End, .. } => GONE.into(),
        _ => Vec::new(),
    }
}

/// After these, jobs that could start may go on waiting until PBS's next cycle.
fn lets_jobs_start(step: &Step) -> bool {
    use Step::{DetachJobs, DetachTasks, NarrowReservation, SetLimits, UpdateReservation};
    matches!(
        step,
        SetLimits { .. } | DetachJobs { .. } | DetachTasks { .. } | NarrowReservation { .. } | UpdateReservation { .. }
    )
}

/// `pbs_rsub` and `pbs_ralter` exit with 0 whatever the scheduler decides.
pub fn verdict(said: &str) -> Answer<()> {
    let said = said.trim();
    match said.rsplit(' ').next() {
        Some("CONFIRMED") => Ok(()),
        Some("DENIED") => Err(Refusal(format!("{said}. {DENIED}"))),
        _ => Err(Refusal(format!("The scheduler has not confirmed it in time: {said}. Check that scheduling is on."))),
    }
}

impl Pbs {
    fn commands(
        &self,
        step: &Step,
        facts: &Facts,
        start: &dyn Fn(Option<Time>) -> String,
    ) -> Result<Vec<Words>, String> {
        // The tool has to give up before Berth does.
        let wait_seconds = (self.settings.command_timeout_seconds.get() * 2 / 3).max(1);
        Spelling { facts, boost_resource: self.boost_resource(), wait_seconds, start }.commands(step)
    }

    pub(super) fn print(&self, step: &Step, facts: &Facts) -> String {
        let soon = format!("$(date -u -d '+{} seconds' +%Y%m%d%H%M.%S)", self.start_lead().num_seconds());
        let line = |words: Words| {
            let zone = words.iter().any(|word| word == "-E").then(|| "TZ=UTC".to_owned());
            let quoted =
                |word: String| if word.contains([' ', '[']) && word != soon { format!("'{word}'") } else { word };
            zone.into_iter().chain(words.into_iter().map(quoted)).join(" ")
        };
        match self.commands(step, facts, &|start| start.map_or(soon.clone(), stamp)) {
            Ok(commands) => {
                let joint = if matches!(step, Step::CreateMaintenance { .. }) { " && " } else { "; " };
                let either = |commands: &[Words]| commands.iter().cloned().map(line).join(" || ");
                commands.chunks(Spelling::alternatives(facts, step)).map(either).join(joint)
            }
            Err(why) => format!("# {why}"),
        }
    }

    pub(super) async fn write(&self, step: &Step, facts: &Facts) -> Answer<()> {
        match step {
            _ if step.changes_membership() => return Err(Refusal("Berth cannot change Unix groups.".into())),
            Step::CreateMaintenance { name, replaces: Some(old), .. } => {
                self.require_empty(old).await?;
                // An earlier attempt got as far as making the new one.
                if self.reservations().await?.iter().any(|one| one.name == **name && one.id != old.id) {
                    return Box::pin(self.write(&Step::DeleteReservation { reservation: old.clone() }, facts)).await;
                }
            }
            Step::CreateReservation { name, .. } | Step::CreateMaintenance { name, .. } => {
                self.require_unused(name).await?
            }
            Step::DeleteReservation { reservation } => self.require_empty(reservation).await?,
            _ => {}
        }
        let soonest = Clock::default().now() + self.start_lead();
        let commands =
            self.commands(step, facts, &|start| stamp(start.unwrap_or(soonest).max(soonest))).map_err(Refusal)?;
        for alternatives in commands.chunks(Spelling::alternatives(facts, step)) {
            let mut answer = Ok(());
            for words in alternatives {
                answer = self.send(words, step).await;
                if answer.is_ok() {
                    break;
                }
            }
            answer?;
        }
        if lets_jobs_start(step) {
            self.start_a_cycle().await;
        }
        Ok(())
    }

    async fn send(&self, words: &Words, step: &Step) -> Answer<()> {
        let said = self.tools.ask_despite(&words.iter().map(String::as_str).collect_vec(), &harmless(step)).await?;
        if words[0] == "pbs_rsub" || words.iter().any(|word| word == "-I") { verdict(&said) } else { Ok(()) }
    }

    /// Names need not be unique, so a retry after a lost answer would make a second reservation.
    async fn require_unused(&self, name: &str) -> Answer<()> {
        match self.reservations().await?.iter().any(|one| one.name == name) {
            true => Err(Refusal(format!("PBS has a reservation called {name} already."))),
            false => Ok(()),
        }
    }

    /// `pbs_rdel` kills running jobs and deletes waiting ones. Its queue is closed first, so that none can slip in.
    async fn require_empty(&self, reservation: &Handle) -> Answer<()> {
        let id = reservation.id.as_ref().ok_or_else(|| Refusal("Berth does not know the reservation's id.".into()))?;
        self.tools.qmgr(format!("set queue {id} enabled = false")).await?;
        match &self.tools.select(&["-q", id]).await?[..] {
            [] => Ok(()),
            jobs => {
                Err(Refusal(format!("Deleting {id} would end the jobs in it: {}.", jobs.iter().take(10).join(", "))))
            }
        }
    }

    /// The next cycle can be ten minutes away. Switching scheduling on starts one, so that is done only where it is on
    /// already. The step has worked either way.
    async fn start_a_cycle(&self) {
        if self
            .tools
            .qmgr("list server scheduling".into())
            .await
            .is_ok_and(|listed| listed.contains("scheduling = True"))
        {
            _ = self.tools.qmgr("set server scheduling = true".into()).await;
        }
    }
}
