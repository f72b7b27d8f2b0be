//! What people do. The model changes only by what Berth has acknowledged.

use rand::RngExt;
use rand::seq::IteratorRandom;
use reqwest::Method;

use super::checks::name_of;
use super::rules::{Kind, Login, Request, STUDENTS, Terms};
use super::world::{Fault, HandEdit, World, time};
use crate::support::*;

/// Standing values and grants are even, and hand edits odd.
fn amounts(kind: Kind) -> &'static [u64] {
    match kind {
        Kind::Ceiling => &[16, 20, 24, 28],
        Kind::PerMember => &[64, 96, 128],
        Kind::Boost => &[1000, 2000, 3000],
        Kind::Reservation => &[1, 1, 2, 3],
    }
}

fn fields(kind: Kind, Terms { amount, ends, .. }: Terms) -> Value {
    let own = match kind {
        Kind::Ceiling => json!({"ceiling": {"gpus": amount}}),
        Kind::PerMember => json!({"per_member": {"cores": amount}}),
        Kind::Boost => json!({"level": format!("p{amount}")}),
        Kind::Reservation => json!({"nodes": amount}),
    };
    with(own, json!({"ends_at": time(ends)}))
}

impl World {
    pub async fn event(&mut self) {
        let student = self.pick(&STUDENTS);
        let is_waiting = self.rules.requests.iter().any(|request| request.waiting.is_some());
        match self.random.random_range(0..100) {
            0..30 if is_waiting => self.decide().await,
            0..45 => self.file(student).await,
            45..57 => self.amend().await,
            57..66 => self.close().await,
            66..70 if self.rules.members.contains(student) => self.leave(student).await,
            66..75 => self.join(student).await,
            75..78 => {
                let gpus = self.pick(&[10, 14, 18, 22]);
                self.set_standing(gpus).await
            }
            78..87 => {
                let hours = self.random.random_range(1..4);
                self.jump(hours)
            }
            87..93 => self.edit_by_hand().await,
            93..96 => {
                let accepts = self.random.random();
                self.resolve(accepts).await
            }
            _ => self.move_jobs(student),
        }
    }

    /// Berth may refuse more than the model knows of, such as nodes that are taken. That must change nothing.
    fn acknowledged(&mut self, what: &'static str, reply: &Reply, detail: impl std::fmt::Debug) -> Option<Value> {
        assert!(reply.status < 500, "{what} {detail:?}: {}", reply.body);
        let is_done = reply.status < 300;
        self.note(if is_done { what } else { "refused" }, (detail, (!is_done).then_some((what, &reply.body))));
        is_done.then(|| reply.ok())
    }

    fn terms(&mut self, kind: Kind, starts: i64) -> Terms {
        let ends = starts.max(self.rules.hour) + self.random.random_range(1..5);
        Terms { amount: self.pick(amounts(kind)), starts, ends }
    }

    /// Mostly one that suits.
    fn choose(&mut self, suits: impl Fn(&Request, i64) -> bool) -> Option<usize> {
        let (any, Self { rules, random, .. }) = (self.random.random_bool(0.1), self);
        (0..rules.requests.len()).filter(|index| any || suits(&rules.requests[*index], rules.hour)).choose(random)
    }

    async fn file(&mut self, owner: Login) {
        let kind = self.pick(&[
            Kind::Ceiling,
            Kind::Ceiling,
            Kind::PerMember,
            Kind::Boost,
            Kind::Reservation,
            Kind::Reservation,
        ]);
        let (filer, starts) = (self.pick(&[owner, owner, "ada"]), self.rules.hour + self.pick(&[0, 0, 0, 1, 2]));
        let (terms, users) =
            (self.terms(kind, starts), if self.random.random() { STUDENTS.to_vec() } else { vec![owner] });
        let own = match kind {
            Kind::Reservation => json!({"kind": "reservation", "partition": "gpu", "users": users}),
            Kind::Boost => json!({"kind": "boost"}),
            _ => json!({"kind": "exception"}),
        };
        let starts_at = (starts > self.rules.hour).then(|| time(starts));
        let common = json!({"share": "students", "owner": owner, "reason": "A test", "starts_at": starts_at});
        let (body, client, key) =
            (with(with(own, common), fields(kind, terms)), self.client(filer), self.happened.len());
        let click = || Reply::to(client.call(Method::POST, "/requests").header("idempotency-key", key).json(&body));
        let reply = if self.random.random_bool(0.2) { tokio::join!(click(), click()).1 } else { click().await };
        let Some(filed) = self.acknowledged("filed", &reply, (kind, filer, owner, terms)) else { return };
        assert!(self.rules.members.contains(owner), "filed for someone who has left");
        let id = filed["id"].as_i64().unwrap();
        let mut request = Request {
            id,
            kind,
            filer,
            owner,
            users,
            revision: 1,
            waiting: None,
            grant: None,
            is_ended_early: false,
            is_deleted_by_hand: false,
        };
        request.ask(terms);
        self.rules.requests.push(request);
        self.approve_fully(self.rules.requests.len() - 1).await;
    }

    /// Half of the time, so that many grants overlap.
    async fn approve_fully(&mut self, index: usize) {
        for by in ["alice", "otto"].into_iter().take(self.pick(&[0, 2])) {
            let Request { waiting, revision, .. } = self.rules.requests[index];
            if let Some(waiting) = waiting.filter(|waiting| waiting.needs_supervisor == (by == "alice")) {
                self.approve(index, by, revision, waiting.terms).await;
            }
        }
    }

    async fn decide(&mut self) {
        let Some(index) = self.choose(|request, _| request.waiting.is_some()) else { return };
        let Request { kind, owner, revision, waiting, grant, .. } = self.rules.requests[index];
        let Some(asked) = waiting.map(|waiting| waiting.terms).or(grant) else { return };
        let right = if waiting.is_some_and(|waiting| waiting.needs_supervisor) { "alice" } else { "ada" };
        let (by, other) = (self.pick(&[right, right, right, "otto", "alice", owner]), self.terms(kind, asked.starts));
        let (revision, granted) = (revision - self.pick(&[0, 0, 0, 1]), self.pick(&[asked, asked, other]));
        self.approve(index, by, revision, granted).await;
    }

    async fn approve(&mut self, index: usize, by: Login, revision: i64, granted: Terms) {
        let Request { id, kind, .. } = self.rules.requests[index];
        let objection = self.rules.objection(&self.rules.requests[index], by, revision, granted);
        let reply =
            self.client(by).act(id, "approve", json!({"revision": revision, "granted": fields(kind, granted)})).await;
        self.happened.extend(objection.map(|_| "objection"));
        assert!(objection.is_some() || reply.status != 403, "{by} may approve #{id}: {}", reply.body);
        if self.acknowledged("approved", &reply, (id, by, granted)).is_some() {
            assert_eq!(objection, None, "this approval had to be refused");
            self.rules.requests[index].approve(granted);
            self.happened.extend(self.rules.requests[index].waiting.is_none().then_some("granted"));
        }
    }

    async fn amend(&mut self) {
        let Some(index) = self.choose(|request, hour| request.live(hour).is_some() || request.waiting.is_some()) else {
            return;
        };
        let Request { id, kind, owner, revision, waiting, grant, .. } = self.rules.requests[index];
        let Some(old) = grant.or(waiting.map(|waiting| waiting.terms)) else { return };
        let terms = self.terms(kind, old.starts);
        let change = with(
            fields(kind, terms),
            json!({"revision": revision, "reason": format!("Change {}", self.happened.len())}),
        );
        let reply = self.client(owner).patch(&format!("/requests/{id}"), change).await;
        let Some(edited) = self.acknowledged(if grant.is_some() { "amended" } else { "edited" }, &reply, (id, terms))
        else {
            return;
        };
        let request = &mut self.rules.requests[index];
        assert!(request.grant_state(self.rules.hour) != Some("ended") && edited["revision"] != revision);
        request.revision = edited["revision"].as_i64().unwrap();
        request.ask(terms);
        self.approve_fully(index).await;
    }

    async fn close(&mut self) {
        let Some(index) = self.choose(|request, hour| request.live(hour).is_some() || request.waiting.is_some()) else {
            return;
        };
        let Request { id, owner, revision, grant, .. } = self.rules.requests[index];
        let ends = grant.is_some() && self.random.random_bool(0.8);
        let (by, action, body) = match self.random.random() {
            _ if ends => (self.pick(&[owner, "alice", "ada"]), "end", json!({})),
            true => (owner, "withdraw", json!({})),
            false => ("otto", "reject", json!({"revision": revision, "note": "No"})),
        };
        let reply = self.client(by).act(id, action, body).await;
        if let Some(closed) = self.acknowledged(if ends { "ended early" } else { "closed" }, &reply, (id, action)) {
            let request = &mut self.rules.requests[index];
            (request.waiting, request.revision) = (None, closed["revision"].as_i64().unwrap());
            request.is_ended_early |= ends;
        }
    }

    async fn leave(&mut self, login: Login) {
        match self.random.random() {
            true => self.site.supervisor.delete(&format!("/groups/Lab/members/{login}")).await.ok(),
            false => self.site.admin.patch(&format!("/users/{login}"), json!({"active": false})).await.ok(),
        };
        self.note("left", login);
        self.rules.leave(login);
    }

    pub async fn join(&mut self, login: Login) {
        if self.rules.members.insert(login) {
            self.site.admin.patch(&format!("/users/{login}"), json!({"active": true})).await.ok();
            self.site.supervisor.put(&format!("/groups/Lab/members/{login}"), json!({})).await.ok();
            self.site.supervisor.patch("/shares/students", json!({"members": self.rules.members})).await.ok();
            self.students[usize::from(login == "dave")] = self.site.client(login).await;
            self.note("joined", login);
        }
    }

    pub async fn set_standing(&mut self, gpus: u64) {
        if std::mem::replace(&mut self.rules.standing_gpus, gpus) != gpus {
            self.site.admin.patch("/shares/students", json!({"ceiling": {"gpus": gpus}})).await.ok();
            self.hand_edit.iter_mut().for_each(|edit| edit.is_in_question = true);
            self.note("standing", gpus);
        }
    }

    /// With no write of Berth's unfinished or in doubt, for which an edit could be taken.
    async fn edit_by_hand(&mut self) {
        if self.fault != Fault::None || !self.late.is_empty() {
            return;
        }
        let booked = self
            .rules
            .requests
            .iter_mut()
            .filter(|request| request.kind == Kind::Reservation && request.live(self.rules.hour).is_some());
        if let Some(request) = booked.choose(&mut self.random).filter(|_| self.random.random()) {
            request.is_deleted_by_hand = true;
            let id = request.id;
            self.site.cluster().reservations.retain(|one| one.name != name_of(id));
            self.note("hand edit", name_of(id));
        } else if self.rules.standing_gpus.is_multiple_of(2) {
            let gpus = 2 * self.random.random_range(3..18) + 1;
            self.site.set_gpu_ceiling_by_hand(gpus);
            let beneath = self.rules.active(Kind::Ceiling).map(|(request, _)| request.id).collect();
            self.hand_edit = Some(HandEdit { gpus, beneath, is_in_question: self.has_had_late_writes });
            self.note("hand edit", gpus);
        }
        self.pass_with(Fault::None).await;
    }

    pub async fn resolve(&mut self, accepts: bool) {
        if self.fault != Fault::None || !self.late.is_empty() {
            return;
        }
        let drifted = self.site.differences().await.into_iter().find(|one| one["status"] == "drifted");
        let Some(difference) = drifted else { return };
        let resolution = json!({"resolution": if accepts { "accept" } else { "restore" }});
        self.site.admin.post(&format!("/clusters/main/differences/{}", difference["id"]), resolution).await.ok();
        let (what, Self { rules, hand_edit, .. }) = (difference["what"].as_str().unwrap(), &mut *self);
        if let Some(request) =
            rules.requests.iter_mut().find(|request| what == format!("Reservation {}", name_of(request.id)))
        {
            assert!(std::mem::take(&mut request.is_deleted_by_hand), "nobody has edited this: {difference}");
            request.is_ended_early |= accepts;
        } else if let (true, edit) =
            (accepts, hand_edit.take().unwrap_or_else(|| panic!("nobody has edited this: {difference}")))
        {
            rules.standing_gpus = edit.gpus;
            let on_it = rules
                .requests
                .iter_mut()
                .filter(|request| request.kind == Kind::Ceiling && request.active(rules.hour).is_some());
            on_it.for_each(|request| request.is_ended_early = true);
        }
        self.note(if accepts { "accepted" } else { "restored" }, what);
        self.pass_with(Fault::None).await;
    }

    fn move_jobs(&mut self, login: Login) {
        let change = self.pick(&["submitted", "started", "finished"]);
        match change {
            "submitted" if self.rules.members.contains(login) => self.submit_job(login),
            "started" => {
                self.site.cluster().jobs.iter_mut().filter(|job| job.owner == login).for_each(|job| job.waiting = false)
            }
            _ => self.site.cluster().jobs.retain(|job| job.owner != login),
        }
        self.note(change, login);
    }
}
