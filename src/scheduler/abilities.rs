//! What a scheduler can do. The rest of Berth asks this, and never which scheduler it is.

use crate::values::Kind;

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// It has accounts of its own, with a tree, members, QOS, priorities and fair shares that Berth can write.
    /// Otherwise an account is a Unix group, of which Berth sets only the limits.
    pub keeps_accounts: bool,
    pub limits_gpu_types: bool,
    /// A running job can leave a reservation. Otherwise a reservation is closed, and goes once its jobs have finished.
    pub releases_running_jobs: bool,
    /// Jobs that still wait at a reservation's end stay in the queue.
    pub keeps_waiting_jobs: bool,
    /// A reservation can be given other nodes. Otherwise it can only lose some, or be made anew.
    pub swaps_nodes: bool,
    /// Jobs name a reservation by an id that the scheduler chooses, not by its name.
    pub assigns_ids: bool,
    /// An admin can fix a job's priority. Otherwise they give it extra points.
    pub fixes_priorities: bool,
    /// One task of an array can be held or lowered by itself.
    pub changes_single_tasks: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self::ALL
    }
}

impl Abilities {
    pub const ALL: Self = Self {
        keeps_accounts: true,
        limits_gpu_types: true,
        releases_running_jobs: true,
        keeps_waiting_jobs: true,
        swaps_nodes: true,
        assigns_ids: false,
        fixes_priorities: true,
        changes_single_tasks: true,
    };

    /// What happens to jobs when a grant's time is up.
    pub fn at_the_end(&self, kind: Kind) -> &'static str {
        match kind {
            Kind::Reservation if self.keeps_waiting_jobs => {
                "At the end time the scheduler stops any job still running in the reservation. \
                 Waiting jobs go back to the ordinary queue."
            }
            Kind::Reservation => {
                "At the end time the scheduler stops any job still running in the reservation, \
                 and deletes those that still wait in it."
            }
            Kind::Allocation => "A share that has ended, or spent its budget, takes no new jobs. None is stopped.",
            Kind::Boost => "At the end time waiting jobs return to their normal priority. Running jobs carry on.",
            Kind::Exception => {
                "At the end time the limit goes back down. Running jobs carry on, and further ones wait until there is room."
            }
        }
    }

    /// What happens to jobs when a grant is ended early.
    pub fn on_early_end(&self, kind: Kind) -> &'static str {
        match kind {
            Kind::Reservation if self.releases_running_jobs => {
                "No job is stopped: running jobs finish, and waiting jobs go back to the ordinary queue."
            }
            Kind::Reservation => {
                "No job is stopped now: it takes no new jobs, and waiting jobs go back to the ordinary queue. \
                 Running jobs, and arrays that have begun, keep their nodes until they finish, but not past the end time that was granted."
            }
            Kind::Allocation => self.at_the_end(kind),
            Kind::Boost => "No job is stopped: waiting jobs return to their normal priority.",
            Kind::Exception => {
                "No job is stopped: the limit goes back down, and further jobs wait until there is room."
            }
        }
    }
}
