//! What Berth relies on in any adapter. The cluster has the free nodes cpu01 to cpu03, and carol and dave in `students`.

use berth::clock::Clock;
use berth::scheduler::{Facts, Handle, Holder, Job, JobChange, JobPart, Reservation, Scheduler, Sought, Step, Wait};
use berth::values::{JobId, Name, Resource, Time, Window};
use chrono::{SubsecRound, TimeDelta};

use crate::support::{eventually, name};

/// A job of carol's that takes one whole node for ten minutes.
pub struct Submission<'a> {
    pub node: &'a str,
    pub reservation: Option<&'a Reservation>,
    /// With the tasks 1 to 3.
    pub is_array: bool,
}

struct Suite<'a> {
    scheduler: &'a dyn Scheduler,
    facts: Facts,
    submit: &'a dyn Fn(Submission) -> String,
}

pub async fn conforms(scheduler: &dyn Scheduler, submit: &dyn Fn(Submission) -> String, stop: &dyn Fn()) {
    let suite = Suite { scheduler, facts: scheduler.facts().await.unwrap(), submit };
    suite.an_idle_cluster_reads_as_idle().await;
    suite.a_reservation_is_read_back_changed_and_deleted().await;
    suite.maintenance_is_told_from_a_reservation().await;
    suite.deleting_a_reservation_harms_no_job().await;
    suite.limits_are_set_and_cleared_one_by_one().await;
    suite.boosts_and_orders_reach_jobs_and_arrays().await;
    stop();
    eventually("it is down", async || scheduler.nodes().await.is_err()).await;
    let (jobs, reservations) = tokio::join!(scheduler.jobs(None), scheduler.reservations());
    assert!(jobs.is_err() && reservations.is_err(), "an outage is not an empty cluster");
}

fn names(list: &str) -> Vec<Name> {
    list.split(' ').map(name).collect()
}

fn handle(reservation: &Reservation) -> Handle {
    Handle { name: name(&reservation.name), id: reservation.id.clone() }
}

fn in_two_days(hour: i64) -> Time {
    Clock::default().now().date_naive().and_hms_opt(0, 0, 0).unwrap().and_utc() + TimeDelta::hours(48 + hour)
}

fn create(called: &str, starts_at: Option<Time>, ends_at: Time, nodes: &str) -> Step {
    let (nodes, partition) = (names(nodes), None);
    Step::CreateReservation {
        name: name(called),
        partition,
        starts_at,
        ends_at,
        cores: vec![64; nodes.len()],
        nodes,
        users: names("carol"),
    }
}

impl Suite<'_> {
    async fn run(&self, step: Step) {
        let command = self.scheduler.command(&step, &self.facts);
        self.scheduler.run(&step, &self.facts).await.unwrap_or_else(|refusal| panic!("{command}: {refusal}"));
    }

    async fn refuses(&self, step: Step) {
        assert!(self.scheduler.run(&step, &self.facts).await.is_err(), "{step:?}");
    }

    async fn only_reservation(&self) -> Reservation {
        let mut all = self.scheduler.reservations().await.unwrap();
        assert_eq!(all.len(), 1, "{all:?}");
        all[0].users.sort();
        all.remove(0)
    }

    async fn delete(&self, reservation: &Reservation) {
        self.run(Step::DeleteReservation { reservation: handle(reservation) }).await;
        assert_eq!(self.scheduler.reservations().await.unwrap(), []);
    }

    fn submit(&self, node: &str, reservation: Option<&Reservation>, is_array: bool) -> JobId {
        JobId::parse(&(self.submit)(Submission { node, reservation, is_array })).unwrap()
    }

    async fn job(&self, id: JobId) -> Option<Job> {
        self.scheduler.jobs(None).await.unwrap().into_iter().find(|job| job.array == id)
    }

    async fn await_job(&self, id: JobId, is_right: impl Fn(&Job) -> bool) -> Job {
        eventually(&format!("job {id} is as expected"), async || self.job(id).await.is_some_and(|job| is_right(&job)))
            .await;
        self.job(id).await.unwrap()
    }

    async fn end(&self, job: JobPart) {
        self.run(Step::ChangeJob { job: job.clone(), change: JobChange::End }).await;
        eventually("the job has gone", async || self.job(job.array).await.is_none()).await;
    }

    async fn an_idle_cluster_reads_as_idle(&self) {
        let nodes = self.scheduler.nodes().await.unwrap();
        let node = |called: &str| nodes.iter().find(|node| *node.name == *called).unwrap();
        assert!(node("cpu01").usable && node("cpu01").reservable);
        assert_eq!(
            [Resource::Cores, Resource::Gpus].map(|resource| node("cpu01").hardware.get(&resource)),
            [Some(64), None]
        );
        assert!(node("gpu01").hardware.get(&Resource::Gpus) > Some(0));
        assert!(
            self.facts.queues.iter().any(|queue| queue.is_default && node("cpu01").partitions.contains(&queue.name))
        );
        assert_eq!(
            (self.scheduler.jobs(None).await.unwrap(), self.scheduler.reservations().await.unwrap()),
            (vec![], vec![])
        );
        let now = Clock::default().now().trunc_subsecs(0);
        let lately = Window { starts_at: now - TimeDelta::hours(1), ends_at: now };
        assert_eq!(
            (self.scheduler.runs(lately).await.unwrap(), self.scheduler.finished(lately).await.unwrap()),
            (vec![], vec![])
        );
    }

    async fn a_reservation_is_read_back_changed_and_deleted(&self) {
        let abilities = self.scheduler.abilities();
        self.run(create("berth-1", Some(in_two_days(9)), in_two_days(17), "cpu01 cpu02")).await;
        let made = self.only_reservation().await;
        let window = Window { starts_at: in_two_days(9), ends_at: in_two_days(17) };
        let expected = Reservation {
            name: "berth-1".into(),
            window,
            nodes: names("cpu01 cpu02"),
            users: names("carol"),
            ..Reservation::default()
        };
        assert_eq!(
            (made.id.is_some(), &made),
            (abilities.assigns_ids, &Reservation { id: made.id.clone(), ..expected })
        );

        // A retry makes no second one, and a clash none at all.
        self.refuses(create("berth-1", Some(in_two_days(9)), in_two_days(17), "cpu03")).await;
        self.refuses(create("berth-2", Some(in_two_days(16)), in_two_days(18), "cpu02")).await;
        assert_eq!(self.only_reservation().await, made);

        let (reservation, login) = (|| handle(&made), name("dave"));
        let admit = Step::AdmitUser { reservation: reservation(), login, everyone: names("carol dave") };
        self.run(admit.clone()).await;
        self.run(admit).await;
        assert_eq!(self.only_reservation().await.users, names("carol dave"));
        self.run(Step::DismissUser { reservation: reservation(), login: name("carol"), everyone: names("dave") }).await;
        let nodes = names(if abilities.swaps_nodes { "cpu03" } else { "cpu02" });
        if !abilities.swaps_nodes {
            self.refuses(Step::NarrowReservation {
                reservation: reservation(),
                nodes: names("cpu03"),
                cores: vec![64],
            })
            .await;
            self.run(Step::NarrowReservation { reservation: reservation(), nodes: nodes.clone(), cores: vec![64] })
                .await;
        }
        let (starts_at, ends_at) = (in_two_days(10), in_two_days(20));
        self.run(Step::UpdateReservation {
            reservation: reservation(),
            partition: None,
            starts_at: Some(starts_at),
            ends_at,
            nodes: nodes.clone(),
        })
        .await;
        assert_eq!(
            self.only_reservation().await,
            Reservation { window: Window { starts_at, ends_at }, nodes, users: names("dave"), ..made.clone() }
        );
        self.delete(&made).await;
        self.refuses(Step::DeleteReservation { reservation: reservation() }).await;
    }

    async fn maintenance_is_told_from_a_reservation(&self) {
        let (name, nodes) = (name("berth-maintenance-1"), names("cpu01 cpu03"));
        self.run(Step::CreateMaintenance {
            name,
            replaces: None,
            starts_at: Some(in_two_days(1)),
            ends_at: in_two_days(2),
            nodes: nodes.clone(),
        })
        .await;
        let made = self.only_reservation().await;
        assert_eq!((made.is_maintenance, &*made.name, &made.nodes), (true, "berth-maintenance-1", &nodes));
        self.delete(&made).await;
    }

    async fn deleting_a_reservation_harms_no_job(&self) {
        self.run(create("berth-3", None, Clock::default().now().trunc_subsecs(0) + TimeDelta::hours(1), "cpu01")).await;
        let made = self.only_reservation().await;
        let running = self.await_job(self.submit("cpu01", Some(&made), false), |job| !job.waiting).await;
        let waiting = self.await_job(self.submit("cpu01", Some(&made), false), |job| job.waiting).await;
        assert_eq!((&*running.owner, &*running.account, &running.nodes), ("carol", "students", &names("cpu01")));
        assert!(running.is_in("berth-3") && waiting.is_in("berth-3") && waiting.size.get(&Resource::Cores) == Some(64));

        self.refuses(Step::DeleteReservation { reservation: handle(&made) }).await;
        self.run(Step::DetachJobs { jobs: vec![waiting.whole()] }).await;
        self.refuses(Step::DeleteReservation { reservation: handle(&made) }).await;
        let detach = Step::DetachJobs { jobs: vec![running.whole()] };
        if self.scheduler.abilities().releases_running_jobs {
            self.run(detach).await;
            self.delete(&made).await;
            assert!(!self.job(running.id).await.unwrap().waiting);
            self.end(running.whole()).await;
        } else {
            self.refuses(detach).await;
            for closed in [false, true] {
                self.run(Step::CloseReservation { reservation: handle(&made), closed }).await;
                assert_eq!(self.only_reservation().await.is_closed, closed);
            }
            assert!(!self.job(running.id).await.unwrap().waiting);
            self.end(running.whole()).await;
            self.delete(&made).await;
        }
        assert_eq!(self.job(waiting.id).await.unwrap().reservation, None);
        self.end(waiting.whole()).await;
    }

    async fn limits_are_set_and_cleared_one_by_one(&self) {
        let students = async || {
            let sought =
                Sought { accounts: [name("students")].into(), logins: names("carol dave").into_iter().collect() };
            self.scheduler.accounts(&self.facts, &sought).await.unwrap().accounts.remove("students").unwrap()
        };
        let set = |account, holder, limits: &[(Resource, Option<u64>)]| Step::SetLimits {
            account,
            holder,
            limits: limits.iter().cloned().collect(),
        };
        let all = [
            (Resource::Cores, Some(1280)),
            (Resource::Memory, Some(5 << 20)),
            (Resource::Gpus, Some(0)),
            (Resource::Jobs, Some(99)),
        ];
        self.run(set(name("students"), Holder::Account, &all)).await;
        assert_eq!(students().await.limits.ceiling.to_string(), "1,280 cores, 5,120 GiB, 0 GPUs and 99 jobs");
        self.run(set(name("students"), Holder::Account, &[(Resource::Gpus, Some(20)), (Resource::Memory, None)])).await;
        assert_eq!(students().await.limits.ceiling.to_string(), "1,280 cores, 20 GPUs and 99 jobs");

        let home = if students().await.members["carol"][0].is_person_wide { Name::root() } else { name("students") };
        let members = |logins| Holder::Members { logins: names(logins), partition: None };
        self.run(set(home.clone(), members("carol dave"), &[(Resource::Cores, Some(640)), (Resource::Jobs, Some(10))]))
            .await;
        self.run(set(home, members("dave"), &[(Resource::Jobs, None)])).await;
        let seen = students().await.members;
        assert_eq!(
            ["carol", "dave"].map(|login| seen[login][0].limits.to_string()),
            ["640 cores and 10 jobs", "640 cores"]
        );
    }

    async fn boosts_and_orders_reach_jobs_and_arrays(&self) {
        let running = self.await_job(self.submit("cpu02", None, false), |job| !job.waiting).await;
        let plain = self.await_job(self.submit("cpu02", None, false), |job| job.waiting).await;
        let array = self.await_job(self.submit("cpu02", None, true), |job| job.waiting).await;
        assert_eq!((&array.tasks[..], array.whole().is_array, plain.whole().is_array), (&[(1, 3)][..], true, false));
        assert_eq!(self.scheduler.jobs(Some(&names("dave"))).await.unwrap(), []);

        for points in [5000, 0] {
            self.run(Step::SetBoost { jobs: vec![plain.whole(), array.whole()], points }).await;
            eventually("the points are shown", async || {
                let shown = self.scheduler.boost_points(&names("carol")).await.unwrap();
                [plain.id, array.id].iter().all(|id| shown.get(id) == Some(&points)) && !shown.contains_key(&running.id)
            })
            .await;
            let (jobs, factors) = self.scheduler.queue(&self.facts).await.unwrap();
            assert_eq!((jobs.len(), factors[&plain.id].boost), (3, points));
        }
        for job in [&plain, &array] {
            let change = async |change| self.run(Step::ChangeJob { job: job.whole(), change }).await;
            change(JobChange::Lower(100)).await;
            change(JobChange::Hold).await;
            self.await_job(job.id, |job| job.is_held && job.wait == Wait::HeldByAdmin && job.nice == 100).await;
            change(JobChange::Release).await;
            self.await_job(job.id, |job| job.waiting && !job.is_held).await;
            self.end(job.whole()).await;
        }
    }
}
