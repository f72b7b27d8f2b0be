//! The sample people, groups, shares and jobs.

use chrono::TimeDelta;
use serde_json::json;

use crate::access::{Actor, GroupRole, SiteRole};
use crate::app::App;
use crate::people::groups;
use crate::people::users::{self, UserInput};
use crate::scheduler::simulated::Simulated;
use crate::scheduler::{Job, Run};
use crate::values::{Amounts, JobId, Name, Resource, Time, Window, hostlist};
use crate::{grants, shares};

pub const PEOPLE: [(&str, &str); 10] = [
    ("admin", "Ada Sample"),
    ("operator", "Otto Sample"),
    ("supervisor", "Sunita Sample"),
    ("researcher", "Remy Sample"),
    ("labit", "Lian Sample"),
    ("student", "Stella Sample"),
    ("postdoc", "Pablo Sample"),
    ("modeller", "Mo Example"),
    ("forecaster", "Freya Example"),
    ("chemist", "Chidi Example"),
];

pub const GROUPS: [(&str, &str); 4] = [
    ("Vision Lab", "supervisor"),
    ("Climate Modelling", "modeller"),
    ("Molecular Dynamics", "chemist"),
    ("Public", "operator"),
];

pub async fn populate(app: &App, cluster: &Simulated) -> anyhow::Result<()> {
    let console = &Actor::console(app.zone());
    for (login, name) in PEOPLE {
        let site_role = if matches!(login, "admin" | "operator") { SiteRole::Admin } else { SiteRole::User };
        let (email, login, name) = (Some(format!("{login}@example.edu")), Some(login.into()), Some(name.into()));
        users::create(app, console, UserInput { login, name, email, site_role, ..UserInput::default() }, None).await?;
    }
    for (group, supervisor) in GROUPS {
        groups::create(app, console, group).await?;
        groups::set_role(app, console, group, supervisor, Some(GroupRole::Supervisor)).await?;
    }
    groups::set_role(app, console, "Vision Lab", "labit", Some(GroupRole::ItAdmin)).await?;
    let all_shares = [
        json!({"name": "vision-lab", "group": "Vision Lab", "members": ["supervisor", "postdoc", "labit"], "priority_factor": 1,
               "entitlement": {"cores": 784, "memory_gib": 3136, "gpus": 18, "gpu_types": {"pro_6000": 2}}}),
        json!({"name": "vision-students", "group": "Vision Lab", "parent": "vision-lab", "qos": "vision-students", "members": ["researcher", "student"],
               "priority_factor": 0.2, "ceiling": {"gpus": 14, "cores": 1280, "memory_gib": 5120}, "open_to_managers": true}),
        json!({"name": "public", "group": "Public", "members": ["researcher", "student", "forecaster"],
               "per_member": {"cores": 48, "memory_gib": 128, "gpus": 0, "jobs": 10}}),
        json!({"name": "climate", "group": "Climate Modelling", "members": ["modeller", "forecaster"],
               "entitlement": {"cores": 1024}, "ceiling": {"cores": 2048}, "per_member": {"jobs": 10},
               "budget": {"core_hours": 500_000}, "ends_at": app.today() + TimeDelta::days(50)}),
        json!({"name": "molecules", "group": "Molecular Dynamics", "members": ["chemist"],
               "entitlement": {"cores": 512, "gpus": 8}, "ceiling": {"cores": 1024, "gpus": 16}, "per_member": {"jobs": 10}}),
    ];
    for share in all_shares {
        shares::create(app, console, serde_json::from_value(share)?).await?;
    }
    let size = Amounts::from_iter([(Resource::Cores, 600)]);
    let window = Window { starts_at: app.now(), ends_at: app.now() + super::history::LENGTH };
    cluster.state().runs.push(Run { account: "climate".into(), qos: "normal".into(), nodes: Vec::new(), size, window });
    cluster.state().accounts.qos.insert(Name::parse("normal").map_err(anyhow::Error::msg)?, Default::default());
    Ok(grants::settle(app).await?)
}

/// Owner, account, cores, GPUs, and the nodes that it runs on or why it waits.
type JobRow = (&'static str, &'static str, u64, u64, Result<&'static str, &'static str>);

/// The queue as it is `today`.
pub fn jobs(today: Time) -> anyhow::Result<Vec<Job>> {
    let rows = [
        ("student", "vision-students", 64, 8, Ok("gpu09")),
        ("researcher", "vision-students", 32, 4, Ok("gpu10")),
        ("researcher", "vision-students", 48, 6, Err("QOSGrpGRES")),
        ("researcher", "vision-students", 16, 1, Err("Priority")),
        ("postdoc", "vision-lab", 32, 4, Ok("gpu11")),
        ("researcher", "public", 24, 0, Ok("cpu48")),
        ("modeller", "climate", 1024, 0, Ok("cpu[29-44]")),
        ("modeller", "climate", 2048, 0, Err("Resources")),
        ("forecaster", "climate", 64, 0, Err("Priority")),
        ("chemist", "molecules", 192, 0, Ok("cpu[45-47]")),
        ("chemist", "molecules", 64, 8, Err("Priority")),
    ];
    let job = |((owner, account, cores, gpus, place), id): (JobRow, i64)| {
        let size = [(Resource::Cores, cores), (Resource::Memory, cores * 4096), (Resource::Gpus, gpus)];
        Ok(Job {
            id: JobId(id),
            array: JobId(id),
            tasks: Vec::new(),
            owner: owner.into(),
            // The students' share is a QOS on the lab's account.
            account: account.replace("students", "lab"),
            qos: if account == "vision-students" { account } else { "normal" }.into(),
            finished: false,
            waiting: place.is_err(),
            reason: place.err().unwrap_or("None").into(),
            size: Amounts::from_iter(size.into_iter().filter(|(_, amount)| *amount > 0)),
            reservation: None,
            nodes: hostlist::expand(place.unwrap_or_default()).map_err(anyhow::Error::msg)?,
            ends_at: place.is_ok().then(|| today + TimeDelta::hours(6 + id % 12)),
        })
    };
    rows.into_iter().zip(48_201..).map(job).collect()
}
