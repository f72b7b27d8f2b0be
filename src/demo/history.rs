//! A few weeks in the life of the sample site, played through the real operations with the clock set back.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::access::Actor;
use crate::app::App;
use crate::maintenance::{self, Saving};
use crate::people::secrets::{self, SecretKind};
use crate::people::{sign_in, users};
use crate::requests::{self, Basis, Filing, Granted, Request, Verdict};
use crate::scheduler::Run;
use crate::scheduler::simulated::Simulated;
use crate::values::{Amounts, Resource, Time};
use crate::{grants, workers};

pub const LENGTH: TimeDelta = TimeDelta::days(30);
pub const REQUESTS: u32 = 14;
pub const WAITING: u32 = 5;

pub async fn play(app: &App, cluster: &Simulated, today: Time) -> anyhow::Result<()> {
    let play = Play { app, today };
    let day = |offset| play.day(offset);
    let at = |offset, time: &str| format!("{}T{time}", play.day(offset));

    play.hours_ago(24 * 21).await?;
    let thesis = json!({"kind": "exception", "share": "vision-students", "ceiling": {"gpus": 18}, "ends_at": day(-14),
        "reason": "Final training runs for my thesis, due in two weeks. Three models of 6 GPUs each."});
    let thesis = play.file("student", thesis).await?;
    let course = json!({"kind": "reservation", "share": "vision-students", "partition": "gpu", "nodes": 1, "users": ["researcher", "student"],
        "starts_at": at(-12, "09:00"), "ends_at": at(-12, "17:00"), "reason": "Hands-on day of the deep learning course."});
    let course = play.file("researcher", course).await?;
    play.hours_ago(24 * 21 - 2).await?;
    let thesis = play.approve("supervisor", thesis, "Agreed. Staff runs are light until then.").await?;
    play.hours_ago(24 * 21 - 3).await?;
    play.approve("admin", thesis, "").await?;
    let course = play.approve("operator", course, "").await?;
    if let Some(Granted { status, nodes: Some(nodes), .. }) = course.grant {
        let size = Amounts::from_iter([(Resource::Cores, 40), (Resource::Gpus, 6)]);
        cluster.state().runs.push(Run {
            account: "vision-lab".into(),
            qos: "vision-students".into(),
            nodes,
            size,
            window: status.window,
        });
    }

    play.hours_ago(24 * 13).await?;
    let whole = json!({"kind": "reservation", "share": "climate", "partition": "cpu", "nodes": 48, "starts_at": day(5), "ends_at": day(18),
        "reason": "A scaling study of the coupled ocean model."});
    let whole = play.file("modeller", whole).await?;
    let tutorial = json!({"kind": "reservation", "share": "molecules", "partition": "cpu", "cores": 100, "starts_at": at(-10, "10:00"),
    "ends_at": at(-10, "14:00"), "repeat": "FREQ=WEEKLY;COUNT=8", "skip": [day(18)], "reason": "The weekly tutorial of the simulation course."});
    play.approve("operator", play.file("chemist", tutorial).await?, "").await?;

    play.hours_ago(24 * 11).await?;
    play.decline(
        "admin",
        whole,
        Verdict::Reject,
        "Two weeks of the whole partition would stop everyone else. Ask for a weekend.",
    )
    .await?;

    play.hours_ago(50).await?;
    super::jobs::queue(&mut cluster.state(), today)?;
    for note in [
        "Ran a hundred programs inside one job.",
        "Kept two nodes idle in an interactive session all weekend.",
        "Ran a simulation on the login node.",
    ] {
        crate::conduct::add_violation(app, &play.actor("operator").await?, "chemist", note).await?;
    }
    let weekend = json!({"kind": "reservation", "share": "climate", "partition": "cpu", "nodes": 32, "users": ["modeller", "forecaster"],
        "starts_at": at(5, "18:00"), "ends_at": at(8, "08:00"), "reason": "The scaling study of the ocean model, cut down to three nights."});
    play.approve("admin", play.file("modeller", weekend).await?, "").await?;
    let live = json!({"kind": "reservation", "share": "vision-students", "partition": "gpu", "nodes": 1, "ends_at": day(2),
        "reason": "Live demonstration at the open day. The model has to answer at once."});
    play.approve("admin", play.file("researcher", live).await?, "Good luck with the open day.").await?;
    let report = json!({"kind": "boost", "share": "climate", "ends_at": day(3),
        "reason": "The project report is due this week, and one small run is missing."});
    play.approve("operator", play.file("forecaster", report).await?, "").await?;

    let firmware = json!({"partition": "gpu", "starts_at": at(6, "07:00"), "ends_at": at(6, "19:00"), "reason": "GPU firmware update"});
    let firmware = serde_json::from_value(firmware)?;
    maintenance::save(app, &play.actor("operator").await?, None, Saving::ForReal, |_| Ok(firmware)).await?;
    cluster.state().nodes.iter_mut().filter(|node| *node.name == *"gpu08").for_each(|node| node.usable = false);

    play.hours_ago(26).await?;
    let sweep = json!({"kind": "exception", "share": "public", "per_member": {"cores": 192}, "ends_at": day(20), "reason": "A parameter sweep."});
    let sweep = play.file("researcher", sweep).await?;
    let paper = json!({"kind": "exception", "share": "vision-students", "ceiling": {"gpus": 20}, "ends_at": day(12),
        "reason": "The conference deadline is in twelve days, and the ablation study needs 6 more GPUs than the students' ceiling leaves.\n\nEach run saves a checkpoint every hour."});
    let paper = play.file("researcher", paper).await?;
    let jobs = json!({"kind": "exception", "share": "molecules", "per_member": {"jobs": 40}, "ends_at": day(9),
        "reason": "Forty short free-energy windows that belong to one calculation."});
    play.file("chemist", jobs).await?;

    play.hours_ago(5).await?;
    play.decline(
        "operator",
        sweep,
        Verdict::Return,
        "How many runs are there, and how long is each? Your lab's share may suit this better.",
    )
    .await?;
    requests::comment(
        app,
        &play.actor("labit").await?,
        paper.id,
        "The staff have 4 GPUs in use this week, so there is room.",
        &[],
    )
    .await?;
    let benchmark = json!({"kind": "reservation", "share": "vision-lab", "partition": "gpu", "nodes": 2, "starts_at": at(3, "08:00"),
        "ends_at": at(4, "20:00"), "reason": "Timing runs for a paper. They need two identical nodes with nothing else on them."});
    play.file("postdoc", benchmark).await?;
    play.hours_ago(1).await?;
    let review = json!({"kind": "boost", "share": "molecules", "jobs": ["48211"], "ends_at": day(2),
        "reason": "A reviewer asked for one more simulation, and the revision is due the day after tomorrow."});
    play.file("chemist", review).await?;
    let renewal = json!({"kind": "allocation", "action": "renew", "share": "climate", "ends_at": day(385), "budget": {"core_hours": 4_000_000},
        "reason": "The project has been funded for a second year.", "answers": {"funding": "Sample Science Fund, grant 0000"}});
    play.file("modeller", renewal).await?;
    crate::people::joining::ask(
        app,
        &play.actor("forecaster").await?,
        "Vision Lab",
        "I start a joint project on cloud images in March.",
    )
    .await?;
    let draft = json!({"kind": "boost", "share": "vision-lab", "reason": "Rebuttal experiments"});
    requests::file(app, &play.actor("postdoc").await?, serde_json::from_value(draft)?, Filing::Draft, None).await?;
    Ok(())
}

struct Play<'a> {
    app: &'a App,
    today: Time,
}

impl Play<'_> {
    fn day(&self, offset: i64) -> String {
        (self.today + TimeDelta::days(offset)).with_timezone(&self.app.zone()).date_naive().to_string()
    }

    /// Lets the scheduler catch up, before and after the jump.
    async fn hours_ago(&self, hours: i64) -> anyhow::Result<()> {
        grants::settle(self.app).await?;
        self.app.clock.set(self.today - TimeDelta::hours(hours));
        grants::settle(self.app).await?;
        workers::housekeeping(self.app).await
    }

    async fn actor(&self, login: &str) -> anyhow::Result<Actor> {
        let user = users::get(self.app, &Actor::console(self.app.zone()), login).await?;
        let session = sign_in::start_session(&self.app.db, self.app, user.id).await?;
        Ok(secrets::actor(self.app, SecretKind::Session, &session).await?)
    }

    async fn file(&self, login: &str, input: Value) -> anyhow::Result<Request> {
        Ok(requests::file(self.app, &self.actor(login).await?, serde_json::from_value(input)?, Filing::File, None)
            .await?)
    }

    async fn approve(&self, login: &str, request: Request, note: &str) -> anyhow::Result<Request> {
        Ok(requests::approve(self.app, &self.actor(login).await?, request.id, basis(&request), note, Ok).await?)
    }

    async fn decline(&self, login: &str, request: Request, verdict: Verdict, note: &str) -> anyhow::Result<Request> {
        Ok(requests::decline(self.app, &self.actor(login).await?, request.id, basis(&request), verdict, note).await?)
    }
}

fn basis(request: &Request) -> Basis {
    Basis { revision: request.revision, step: None }
}
