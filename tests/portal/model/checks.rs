//! What has to hold after each event.

use berth::values::{JobId, RequestId, Resource};
use itertools::Itertools;

use super::rules::{Kind, Login, Request, STUDENTS};
use super::world::{Fault, World, time};
use crate::support::*;

pub fn name_of(id: i64) -> String {
    RequestId(id).scheduler_name(None).to_string()
}

pub fn foreign(site: &Site) -> String {
    let cluster = site.cluster();
    let (accounts, reservation) =
        (&cluster.accounts.accounts, cluster.reservations.iter().find(|one| one.name == "foreign"));
    let (frank, memory) =
        (accounts["students"].members.get("frank"), accounts["students"].limits.ceiling.get(&Resource::Memory));
    let stopped = cluster.jobs.iter().filter(|job| job.finished).count();
    format!("{:?}", (accounts.get("foreign"), frank, memory, reservation, cluster.points.get(&JobId(1)), stopped))
}

impl World {
    /// `was_well`: the pass before this one had no fault.
    pub async fn check(&mut self, was_well: bool) {
        assert_eq!(foreign(&self.site), self.foreign, "something that is not Berth's has changed");
        let listed = self.site.admin.get("/requests").await.ok();
        let listed = listed["items"].as_array().unwrap();
        let count = self.rules.requests.len();
        assert_eq!(
            listed.first().map_or(0, |newest| newest["id"].as_i64().unwrap()),
            self.filed_before + count as i64,
            "a request is lost or doubled"
        );
        let both = self.rules.requests.iter().zip(listed[..count].iter().rev()).collect_vec();
        both.iter().for_each(|(request, shown)| self.check_request(request, &shown["grant"]));
        self.check_nodes(&both);
        self.check_ceiling(was_well);
        if self.fault == Fault::None {
            STUDENTS.into_iter().for_each(|login| self.check_member(login));
            self.check_reservations();
        }
    }

    fn check_request(&self, request: &Request, grant: &Value) {
        assert_eq!(grant["state"].as_str(), request.grant_state(self.rules.hour), "#{}", request.id);
        let Some(terms) = request.active(self.rules.hour) else { return };
        let has_read = !matches!(self.fault, Fault::Downtime | Fault::Outage | Fault::Crash { .. });
        if has_read && grant["sync"] == "applied" {
            assert!(
                self.least_shown(request).is_none_or(|shown| shown >= terms.amount),
                "#{} is called applied, and is not",
                request.id
            );
        }
        let is_edited = request.is_deleted_by_hand || request.kind == Kind::Ceiling && self.hand_edit.is_some();
        if self.fault == Fault::None && !is_edited && request.kind != Kind::Boost {
            assert_eq!(grant["sync"], "applied", "#{}: {}", request.id, grant["detail"]);
        }
    }

    fn least_shown(&self, request: &Request) -> Option<u64> {
        match request.kind {
            Kind::Ceiling => self.site.gpu_ceiling(),
            Kind::PerMember => Some(self.cores(request.owner).unwrap_or(0)),
            Kind::Boost => self.points(request.owner, true).into_iter().min(),
            Kind::Reservation => {
                let cluster = self.site.cluster();
                Some(
                    cluster
                        .reservations
                        .iter()
                        .find(|one| one.name == name_of(request.id))
                        .map_or(0, |one| one.nodes.len() as u64),
                )
            }
        }
    }

    /// `None` if they can submit nothing.
    fn cores(&self, login: Login) -> Option<u64> {
        let seat = self.site.cluster().account("students").unwrap().members.get(login)?[0].clone();
        (!seat.blocked).then(|| seat.limits.get(&Resource::Cores).unwrap_or(u64::MAX))
    }

    fn points(&self, login: Login, waiting: bool) -> Vec<u64> {
        let cluster = self.site.cluster();
        let theirs = cluster.jobs.iter().filter(|job| job.owner == login && job.waiting == waiting);
        theirs.map(|job| cluster.points.get(&job.id).map_or(0, |points| *points as u64)).collect()
    }

    fn check_nodes(&self, both: &[(&Request, &Value)]) {
        let booked = both
            .iter()
            .filter_map(|(request, shown)| Some((request.live(self.rules.hour)?, shown["grant"]["nodes"].as_array()?)))
            .collect_vec();
        assert!(
            booked.iter().all(|(terms, nodes)| nodes.len() as u64 == terms.amount && !nodes.contains(&json!("gpu04"))),
            "{booked:?}"
        );
        for [(one, nodes), (other, others)] in booked.iter().array_combinations() {
            let overlap = one.starts < other.ends && other.starts < one.ends;
            assert!(!overlap || nodes.iter().all(|node| !others.contains(node)), "a node is booked twice: {booked:?}");
        }
    }

    fn check_ceiling(&mut self, was_well: bool) {
        let (shown, wanted) = (self.site.gpu_ceiling().unwrap(), self.rules.wanted(Kind::Ceiling, ""));
        let active = self.rules.active(Kind::Ceiling).map(|(request, _)| request.id).collect();
        if let Some(edit) = &mut self.hand_edit {
            let a_grant_ended = !edit.beneath.is_subset(&active);
            edit.beneath = active;
            edit.is_in_question |= a_grant_ended && (edit.gpus > wanted || !was_well || self.fault != Fault::None);
            if shown == edit.gpus {
                assert!(
                    !(a_grant_ended && shown > wanted && was_well && self.fault == Fault::None),
                    "an ended grant has left {shown} GPUs"
                );
                return;
            }
            assert!(edit.is_in_question, "a hand edit has been written over");
            self.hand_edit = None;
        }
        assert!(self.fault != Fault::None || shown == wanted, "the ceiling is {shown}, not {wanted}");
    }

    fn check_member(&self, login: Login) {
        let cores = self.rules.members.contains(login).then(|| self.rules.wanted(Kind::PerMember, login));
        assert_eq!(self.cores(login), cores, "the cores of {login}");
        let points = self.rules.wanted(Kind::Boost, login);
        assert!(self.points(login, true).iter().all(|own| *own == points), "a job of {login} has not {points} points");
        // The scheduler does not show a running job's points, so a write to them that is late or does nothing goes unseen.
        assert!(
            self.has_had_late_writes
                || self.has_ignored_points
                || self.points(login, false).iter().all(|own| *own <= points),
            "a running job of {login} keeps a boost"
        );
    }

    fn check_reservations(&self) {
        let (rules, now) = (&self.rules, self.site.app.now());
        let wanted = rules
            .requests
            .iter()
            .filter(|request| request.kind == Kind::Reservation && !request.is_deleted_by_hand)
            .filter_map(|request| {
                let (terms, users) = (
                    request.live(rules.hour)?,
                    request.users.iter().filter(|user| rules.members.contains(*user)).join(" "),
                );
                Some((name_of(request.id), terms.amount, time(terms.starts).max(now), time(terms.ends), users))
            });
        let cluster = self.site.cluster();
        let shown = cluster.reservations.iter().filter(|one| one.name != "foreign").map(|one| {
            (
                one.name.clone(),
                one.nodes.len() as u64,
                one.window.starts_at.max(now),
                one.window.ends_at,
                one.users.iter().sorted().join(" "),
            )
        });
        assert_eq!(shown.sorted().collect_vec(), wanted.sorted().collect_vec());
    }
}
