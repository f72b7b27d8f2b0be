//! What Slurm means by the refusals whose words mislead.

use crate::scheduler::Step;

/// Slurm's own words, and after them what to do, where Berth knows.
pub fn explain(step: &Step, said: String) -> String {
    let names_users = matches!(step, Step::CreateReservation { .. } | Step::AdmitUser { .. });
    let meaning = match step {
        _ if names_users && (said.contains("Invalid user id") || said.contains("Unspecified error")) => {
            "Slurm says this for a login with no Unix account yet, which Berth then waits for, \
             and when Berth lacks an Operator's rights."
        }
        _ if names_users && said.contains("Invalid account") => {
            "Slurm notices a new Unix account within an hour, or at once after `scontrol reconfigure`."
        }
        _ if said.contains("Invalid user id") => "Slurm says this when Berth lacks an Operator's rights.",
        Step::RemoveMember { .. } if said.contains("Job(s) active") => {
            return "Job(s) active. They can submit no more, and are removed once their jobs have finished.".into();
        }
        _ => return said,
    };
    format!("{said}. {meaning}")
}

/// Updating an array fails for its finished tasks, and works for the others.
pub fn is_only_about_finished_jobs(said: &str) -> bool {
    const FINISHED: &str = "Job has already finished";
    said.contains(FINISHED) && said.split("; ").all(|part| part.contains(FINISHED) || part.ends_with("No error"))
}
