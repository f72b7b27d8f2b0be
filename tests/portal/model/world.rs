//! A site beside its model, and the faults of its scheduler.

use std::collections::BTreeSet;
use std::time::Duration;

use berth::scheduler::{Account, Refusal, Reservation, Seat, Step};
use berth::values::{Amounts, JobId, Resource, Time, Window};
use chrono::TimeDelta;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::rules::{CORES_EACH, Login, Rules, STUDENTS};
use crate::support::site::SIMULATED;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Berth is not running.
    Downtime,
    Outage,
    Refusal,
    /// Writes report success, and do nothing.
    Ignored,
    LostReply,
    /// Writes fail, and take effect within the next three events.
    Late,
    /// Berth dies during a write, which then takes effect late, or already has.
    Crash {
        is_late: bool,
    },
}

/// A ceiling set by hand.
pub struct HandEdit {
    pub gpus: u64,
    /// The grants on it when it was last seen.
    pub beneath: BTreeSet<i64>,
    /// Berth has had a cause to write over it, and may not have got through.
    pub is_in_question: bool,
}

pub struct World {
    pub site: Site,
    pub rules: Rules,
    pub random: StdRng,
    pub students: [Client; 2],
    pub fault: Fault,
    pub hand_edit: Option<HandEdit>,
    /// Each with the number of events that it still takes.
    pub late: Vec<(u32, Step)>,
    pub has_had_late_writes: bool,
    pub has_ignored_points: bool,
    pub foreign: String,
    pub jobs: i64,
    /// Of all sequences on this site.
    pub happened: Vec<&'static str>,
    pub filed_before: i64,
    pub story: Vec<String>,
}

pub fn time(hour: i64) -> Time {
    "2027-03-01T08:00:00Z".parse::<Time>().unwrap() + TimeDelta::hours(hour)
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}\n{:?}", self.story.join("\n"), self.rules);
        }
    }
}

impl World {
    pub async fn new() -> Self {
        let site =
            Site::lab_with(&format!("{SIMULATED}boost_levels = {{ p1000 = 1000, p2000 = 2000, p3000 = 3000 }}")).await;
        site.admin.patch("/shares/students", json!({"per_member": {"cores": CORES_EACH}})).await.ok();
        add_foreign_objects(&site);
        site.settle().await;
        let rules = Rules { hour: 0, members: STUDENTS.into(), standing_gpus: 14, requests: Vec::new() };
        Self {
            students: [site.client("carol").await, site.client("dave").await],
            foreign: super::checks::foreign(&site),
            site,
            rules,
            random: StdRng::seed_from_u64(0),
            fault: Fault::None,
            hand_edit: None,
            late: Vec::new(),
            has_had_late_writes: false,
            has_ignored_points: false,
            jobs: 1,
            happened: Vec::new(),
            filed_before: 0,
            story: Vec::new(),
        }
    }

    pub fn begin(&mut self, seed: u64) {
        (self.random, self.story) = (StdRng::seed_from_u64(seed), vec![format!("seed {seed}")]);
        STUDENTS.into_iter().for_each(|login| self.submit_job(login));
    }

    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        *among.choose(&mut self.random).unwrap()
    }

    pub fn note(&mut self, what: &'static str, detail: impl std::fmt::Debug) {
        self.happened.push(what);
        self.story.push(format!("{what} {detail:?}"));
    }

    pub fn client(&self, login: Login) -> Client {
        match login {
            "alice" => &self.site.supervisor,
            "ada" => &self.site.admin,
            "otto" => &self.site.other_admin,
            _ => &self.students[usize::from(login == "dave")],
        }
        .clone()
    }

    pub fn submit_job(&mut self, login: Login) {
        self.jobs += 1;
        self.site.submit_job(self.jobs, login, "students");
    }

    pub fn jump(&mut self, hours: i64) {
        self.land(true);
        let ends_now = |terms: super::rules::Terms| terms.ends <= self.rules.hour + hours;
        if self.rules.requests.iter().any(|request| request.live(self.rules.hour).is_some_and(ends_now)) {
            self.happened.push("expired");
        }
        self.rules.hour += hours;
        self.site.app.clock.set(time(self.rules.hour));
        self.note("hour", self.rules.hour);
    }

    fn land(&mut self, all: bool) {
        let due: Vec<_> = self.late.extract_if(.., |(events, _)| all || *events == 0).collect();
        self.late.iter_mut().for_each(|(events, _)| *events -= 1);
        for (_, step) in due {
            let outcome = self.site.cluster().apply(step.clone(), self.site.app.now());
            self.note("late write", (step, outcome));
            self.has_had_late_writes = true;
        }
        // It may have undone a hand edit.
        self.hand_edit.take_if(|edit| self.site.gpu_ceiling() != Some(edit.gpus));
        let is_there =
            |id: i64| self.site.cluster().reservations.iter().any(|one| one.name == super::checks::name_of(id));
        self.rules.requests.iter_mut().for_each(|request| request.is_deleted_by_hand &= !is_there(request.id));
    }

    /// Berth's loop gets one turn, from a cold start.
    pub async fn pass(&mut self) {
        let crash = Fault::Crash { is_late: self.random.random() };
        let faults = [
            Fault::Downtime,
            Fault::Outage,
            Fault::Refusal,
            Fault::Ignored,
            Fault::LostReply,
            Fault::Late,
            Fault::Late,
            crash,
        ];
        let fault = if self.random.random_bool(0.35) { self.pick(&faults) } else { Fault::None };
        self.pass_with(fault).await;
    }

    pub async fn pass_with(&mut self, fault: Fault) {
        // Longer than any pause between retries.
        self.site.app.clock.set(self.site.app.now() + TimeDelta::seconds(65));
        self.land(false);
        let was_well = std::mem::replace(&mut self.fault, fault) == Fault::None;
        let is_late = matches!(fault, Fault::Late | Fault::Crash { is_late: true });
        self.set_fault(fault, is_late);
        let dies = async {
            while !matches!(fault, Fault::Crash { .. }) || self.site.cluster().commands.is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let runs = async {
            if fault != Fault::Downtime {
                self.site.settle().await
            }
        };
        tokio::select! { () = runs => {}, () = dies => self.happened.push("crash") }
        let commands = self.site.take_commands();
        self.has_ignored_points |= fault == Fault::Ignored && commands.iter().any(|line| line.contains("SiteFactor"));
        let unapplied = std::mem::take(&mut self.site.cluster().unapplied);
        for step in unapplied.into_iter().filter(|_| is_late) {
            self.late.push((self.random.random_range(0..3), step));
        }
        self.story.push(format!("  {fault:?} {commands:?}"));
        self.set_fault(Fault::None, false);
        self.check(was_well).await;
    }

    fn set_fault(&self, fault: Fault, is_late: bool) {
        let mut cluster = self.site.cluster();
        cluster.outage = (fault == Fault::Outage).then(|| "Unable to contact slurm controller".into());
        cluster.on_write = (fault == Fault::Ignored)
            .then_some(Ok(()))
            .or((is_late || fault == Fault::Refusal).then(|| Err(Refusal("No".into()))));
        (cluster.loses_replies, cluster.hangs) = (fault == Fault::LostReply, matches!(fault, Fault::Crash { .. }));
    }

    /// Everything ends, and nothing may be left.
    pub async fn wind_down(&mut self) {
        self.land(true);
        self.pass_with(Fault::None).await;
        self.jump(12);
        self.set_standing(14).await;
        for login in STUDENTS {
            self.join(login).await;
        }
        self.pass_with(Fault::None).await;
        self.resolve(false).await;
        assert_eq!(self.site.differences().await, Vec::<Value>::new());
        self.site.cluster().jobs.retain(|job| job.owner == "frank");
        self.filed_before += self.rules.requests.drain(..).count() as i64;
        (self.has_had_late_writes, self.has_ignored_points) = (false, false);
    }
}

/// An account, a member, a limit, a reservation and a job's points that are not Berth's.
fn add_foreign_objects(site: &Site) {
    site.submit_job(1, "frank", "students");
    let mut cluster = site.cluster();
    cluster.points.insert(JobId(1), 7);
    let seats = vec![Seat { limits: Amounts::from_iter([(Resource::Cores, 7)]), ..Seat::default() }];
    let students = cluster.account("students").unwrap();
    students.members.insert(name("frank"), seats.clone());
    students.limits.ceiling.0.insert(Resource::Memory, 1 << 30);
    let account = Account { parent: Some(name("root")), members: [(name("dave"), seats)].into(), ..Account::default() };
    cluster.accounts.accounts.insert(name("foreign"), account);
    let window = Window { starts_at: time(0), ends_at: time(40_000) };
    cluster.reservations.push(Reservation {
        name: "foreign".into(),
        window,
        nodes: vec![name("gpu04")],
        ..Reservation::default()
    });
}
